#include <fmt/format.h>
#include <page_assets.h>

#include <algorithm>
#include <array>

#include "lib/flame/caption.h"
#include "lib/flame/escape.h"
#include "lib/flame/stack_lines.h"
#include "profd/base/units.h"
#include "profd/flame/flame.h"
#include "profd/format/table.h"
#include "profd/query/notes.h"

namespace profd {
namespace {

// In pixels. page/svg_zoom.js has the same width and letter width.
constexpr double kGraphWidth = 1200;
constexpr double kLetterWidth = 7.25;
constexpr double kNarrowestBox = 0.2;
constexpr size_t kRowHeight = 18;
constexpr size_t kMargin = 10;

constexpr std::string_view kSvgStyle =
    "text{font:12px ui-monospace,'DejaVu Sans Mono',Menlo,monospace;fill:#1c1f24;pointer-events:none}"
    ".heading{font:bold 15px system-ui,sans-serif}.remark{font:12px system-ui,sans-serif;fill:#5c6470}"
    "#boxes svg{cursor:pointer}#boxes rect{stroke:#fff;stroke-width:.5}";

// A run of lines that are the same up to `depth`.
struct SvgBox {
  std::span<const StackLine> lines;
  size_t depth = 0;
  int64_t start = 0;
  int64_t value = 0;
  int64_t waiting = 0;
};

// Heaviest first.
std::vector<SvgBox> BoxesUnder(const SvgBox& parent) {
  std::vector<SvgBox> boxes;
  for (const StackLine& line : parent.lines) {
    if (line.labels.size() == parent.depth) continue;
    if (boxes.empty() || boxes.back().lines[0].labels[parent.depth] != line.labels[parent.depth]) {
      boxes.push_back({.lines = {&line, 0}, .depth = parent.depth + 1});
    }
    SvgBox& box = boxes.back();
    box.lines = {box.lines.data(), box.lines.size() + 1};
    box.value += line.amounts.value;
    box.waiting += line.amounts.waiting;
  }
  std::ranges::stable_sort(boxes, std::greater(), &SvgBox::value);
  int64_t start = parent.start;
  for (SvgBox& box : boxes) box.start = std::exchange(start, start + box.value);
  return boxes;
}

double Ratio(int64_t part, int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

// Those that are wide enough to see, row by row.
std::vector<SvgBox> VisibleBoxes(const StackLines& stacks) {
  SvgBox root{.lines = stacks.lines()};
  for (const StackLine& line : root.lines) {
    root.value += line.amounts.value;
    root.waiting += line.amounts.waiting;
  }
  if (root.value == 0) return {};
  std::vector<SvgBox> boxes = {root};
  for (size_t next = 0; next < boxes.size(); ++next) {
    for (const SvgBox& box : BoxesUnder(boxes[next])) {
      if (Ratio(box.value, root.value) * kGraphWidth >= kNarrowestBox) boxes.push_back(box);
    }
  }
  return boxes;
}

// The light theme of page/palette.js.
std::string BoxColour(const BoxLabel& label, bool waiting) {
  struct Shade {
    size_t hue;
    int saturation;
  };
  constexpr std::array<Shade, 7> kRunning = {{{220, 11}, {36, 92}, {6, 83}, {110, 51}, {40, 7}, {170, 51}, {315, 55}}};
  constexpr std::array<Shade, 7> kWaiting = {
      {{220, 11}, {205, 78}, {250, 64}, {205, 78}, {40, 7}, {170, 51}, {282, 55}}};
  const Shade shade = (waiting ? kWaiting : kRunning)[Index(label.kind)];
  const size_t hash = std::hash<std::string>()(label.name);
  return fmt::format("hsl({},{}%,{}%)", shade.hue + hash % 13 - 6, shade.saturation, 70 + (hash >> 8U) % 9);
}

// Cuts between code points.
std::string FittedName(const std::string& name, double width) {
  const double room = (width - 6) / kLetterWidth;
  if (room < 3) return "";
  std::vector<size_t> starts;
  for (size_t at = 0; at < name.size(); ++at) {
    if ((static_cast<unsigned char>(name[at]) & 0xc0U) != 0x80) starts.push_back(at);
  }
  const auto letters = static_cast<size_t>(room);
  return starts.size() <= letters ? name : name.substr(0, starts[letters - 1]) + "…";
}

std::string WithUnit(int64_t value, const Measure& measure) {
  const bool names_its_unit = measure.IsTime() || measure.unit == "bytes";
  return names_its_unit ? FormatValue(value, measure) : FormatCount(value) + " " + UnitWord(measure);
}

// A nested <svg> clips its label, and lets the script move and stretch it with two attributes.
std::string DrawBox(const SvgBox& box, const BoxLabel& label, int64_t total, const Measure& measure) {
  const double width = Ratio(box.value, total) * kGraphWidth;
  std::string fill =
      fmt::format(R"svg(<rect width="100%" height="100%" fill="{}"/>)svg", BoxColour(label, box.waiting == box.value));
  if (box.waiting > 0 && box.waiting < box.value) {
    fill += fmt::format(R"(<rect x="{:.1f}%" width="{:.1f}%" height="100%" fill="{}" style="stroke:none"/>)",
                        100 - 100 * Ratio(box.waiting, box.value), 100 * Ratio(box.waiting, box.value),
                        BoxColour(label, true));
  }
  return fmt::format(
      R"(<svg x="{:.3f}" y="{}" width="{:.3f}" height="{}"><title>{} ({}, {})</title>{}<text x="3" y="13">{}</text></svg>)"
      "\n",
      Ratio(box.start, total) * kGraphWidth, box.depth * kRowHeight, width, kRowHeight, XmlText(label.name),
      XmlText(WithUnit(box.value, measure)), FormatShare(box.value, total), fill,
      XmlText(FittedName(label.name, width)));
}

}  // namespace

std::string FlameSvg(const Profile& profile, const FlameOptions& options) {
  const StackLines stacks(profile, ByCommand(options));
  const std::vector<SvgBox> boxes = VisibleBoxes(stacks);
  const Measure measure = DrawnMeasure(profile, options);
  const int64_t total = boxes.empty() ? 0 : boxes[0].value;

  std::vector<std::string> remarks = SelectionNotes(profile, options.selection);
  const std::string coverage = DescribeCoverage(profile.info);
  remarks.insert(remarks.begin(), WithUnit(total, measure) + (coverage.empty() ? "" : ", " + coverage));
  size_t top = kMargin + kRowHeight;
  std::string body =
      fmt::format(R"(<text class="heading" x="{}" y="{}">{}</text>)", kMargin, top, XmlText(Heading(profile, options)));
  for (const std::string& remark : remarks) {
    top += kRowHeight;
    body += fmt::format(R"(<text class="remark" x="{}" y="{}">{}</text>)", kMargin, top, XmlText(remark));
  }

  body += fmt::format("\n<g id=\"boxes\" transform=\"translate({} {})\">\n", kMargin, top + kMargin);
  const BoxLabel root{.name = "all", .kind = LabelKind::kTask};
  for (const SvgBox& box : boxes) {
    body += DrawBox(box, box.depth == 0 ? root : stacks.labels()[box.lines[0].labels[box.depth - 1]], total, measure);
  }
  const size_t rows = boxes.empty() ? 0 : boxes.back().depth + 1;
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}">)"
                     R"(<style>{2}</style><rect width="100%" height="100%" fill="#fff"/>)"
                     "\n{3}</g>\n<script><![CDATA[\n{4}]]></script>\n</svg>\n",
                     kGraphWidth + 2 * kMargin, top + rows * kRowHeight + 2 * kMargin, kSvgStyle, body, kSvgScript);
}

}  // namespace profd
