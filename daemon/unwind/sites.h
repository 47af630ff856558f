#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <vector>

#include "daemon/unwind/plain_step.h"
#include "daemon/unwind/program_code.h"
#include "daemon/unwind/runtimes.h"

namespace profd::unwind {

enum class SiteId : uint32_t { kNone };

// Numbers the places in code that stacks pass through, and keeps the frames of each.
class Sites {
 public:
  static constexpr uint32_t kScriptBit = 1U << 31;

  struct Key {
    uint64_t offset = 0;   // or the address of generated code
    uint32_t owner = 0;    // a BinaryId, or the ProgramId of generated code
    uint32_t edition = 0;  // of the names of generated code, or kScriptBit and a position; 0 for a binary
    static Key Of(const CodePoint& point) { return {point.offset, static_cast<uint32_t>(point.binary)}; }
    bool operator==(const Key&) const = default;
    bool generated() const { return edition != 0; }  // or else a runtime's
    bool script() const { return (edition & kScriptBit) != 0; }
  };

  Sites(symbols::Binaries& binaries, Dictionary& names, Runtimes& runtimes)
      : binaries_(binaries), names_(names), runtimes_(runtimes) {}

  // Numbers the frames of a walk, and asks for the names of the new ones.
  void Intern(std::span<const CodePoint> points, const process::RunningProgram& program, const UserSnapshot& snapshot,
              std::vector<SiteId>& sites);

  // Unwinds and numbers a plain stack in one pass, with one look-up a frame. False if it is not one, or not known yet.
  bool InternPlainStack(const UserSnapshot& snapshot, ProgramCode& code, std::vector<SiteId>& sites);
  // If the plain stack that was last interned passes through a runtime, gives its walk, which the runtime must finish.
  bool WalkThroughRuntime(std::span<const SiteId> sites, Walk& walk) const;

  // Innermost first, and the best that is known. Valid until the next call on this object.
  std::span<const FrameId> Frames(SiteId id);
  // Whether the site lacks a name that a reader would miss. Beside script frames, their runtime's own need none.
  bool LacksName(SiteId id, bool has_script_frames);
  bool HasScriptFrames(std::span<const SiteId> stack);
  bool IsFinal(SiteId id) const { return sites_[Index(id)].good_until_poll == kFinal; }
  const Key& key(SiteId id) const { return sites_[Index(id)].key; }

  void Poll(MonoTime now);
  bool Settled(MonoTime time) const;

  // A runtime's answer. The ticket is the site's number.
  void Name(uint32_t ticket, std::span<const RuntimeFrame> frames);

  size_t MemoryBytes() const;
  void Clear();

 private:
  static constexpr uint64_t kFinal = UINT64_MAX;

  struct Site {
    Key key;
    uint32_t first_frame = 0;
    uint32_t frame_count = 0;
    uint64_t good_until_poll = 0;  // kFinal once its names are
  };
  struct Known {
    SiteId site{};
    PlainStep step;
    bool of_runtime = false;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const {
      constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
      return key.offset + (uint64_t{key.edition} << 32 | key.owner) * kOddMultiplier;
    }
  };
  struct Awaited {
    SiteId site;
    MonoTime time;
  };

  // The flag is set if it is new.
  std::pair<Known&, bool> FindOrAdd(const Key& key, MonoTime time);
  // Null if the step is not plain.
  const Known* Learn(uint64_t address, ProgramCode& code, MonoTime time);
  // True while the answer is pending.
  bool Ask(SiteId id);
  void Keep(SiteId id, std::span<const FrameId> frames, uint64_t good_until_poll);
  std::span<const FrameId> Kept(const Site& site) const {
    return std::span(frames_).subspan(site.first_frame, site.frame_count);
  }

  symbols::Binaries& binaries_;
  Dictionary& names_;
  Runtimes& runtimes_;
  boost::unordered_flat_map<Key, Known, KeyHash> ids_;
  std::vector<Site> sites_{1};
  std::vector<FrameId> frames_;
  std::vector<Awaited> awaited_;
  std::vector<uint64_t> stack_pointers_;  // of the last plain stack
  bool through_runtime_ = false;
  uint64_t polls_ = 1;
  std::array<FrameId, 2> unnamed_{};  // for generated code, and for a script
};

}  // namespace profd::unwind
