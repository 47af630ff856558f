#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace profd::cli::tui {

enum class Ink : uint8_t { kPlain, kBold, kQuiet, kAccent, kUser, kKernel, kKernelThread, kInterrupt, kJit, kAlarm };
enum class Paper : uint8_t { kPlain, kHeading, kCursor };

// A piece of a line. The text is anyone's bytes, and is cut to fit.
struct Cell {
  static constexpr int kNatural = 0;
  static constexpr int kRest = -1;  // what the other cells leave

  std::string text;
  Ink ink = Ink::kPlain;
  int width = kNatural;
  bool right_aligned = false;
};

struct ScreenLine {
  std::vector<Cell> cells;
  Paper paper = Paper::kPlain;
};

struct ScreenSize {
  int columns = 0;
  int rows = 0;
};

// A key is its character, or one of these.
inline constexpr char32_t kKeyTab = '\t';
inline constexpr char32_t kKeyEnter = '\n';
inline constexpr char32_t kKeyEscape = 0x1b;
inline constexpr char32_t kKeyBackspace = 0x7f;
inline constexpr char32_t kKeyUp = 0x110000;  // past Unicode
inline constexpr char32_t kKeyDown = kKeyUp + 1;
inline constexpr char32_t kKeyLeft = kKeyUp + 2;
inline constexpr char32_t kKeyRight = kKeyUp + 3;
inline constexpr char32_t kKeyPageUp = kKeyUp + 4;
inline constexpr char32_t kKeyPageDown = kKeyUp + 5;
inline constexpr char32_t kKeyHome = kKeyUp + 6;
inline constexpr char32_t kKeyEnd = kKeyUp + 7;
inline constexpr char32_t kKeyBackTab = kKeyUp + 8;
inline constexpr char32_t kKeyQuit = kKeyUp + 9;

}  // namespace profd::cli::tui
