#include "cli/tui/terminal.h"

// Its macros would take names such as erase and move from the rest of this folder.
#define NCURSES_NOMACROS
#include <curses.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/nowide/convert.hpp>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cwchar>

#include "profd/base/text.h"

namespace profd::cli::tui {

struct Terminal::Curses {
  SCREEN* screen = nullptr;
  WINDOW* window = nullptr;
  bool coloured = false;
};

namespace {

constexpr std::array kFatalSignals = {SIGQUIT, SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
constexpr int kEscapeDelayMs = 25;
constexpr short kDefaultColour = -1;
constexpr short kHeadingPair = 20;
constexpr short kCursorPair = 21;

struct InkLook {
  short colour;
  attr_t attributes;
};
// By Ink, whose number plus one is its colour pair.
constexpr std::array<InkLook, 10> kInkLooks = {{{kDefaultColour, A_NORMAL},
                                                {kDefaultColour, A_BOLD},
                                                {kDefaultColour, A_DIM},
                                                {COLOR_CYAN, A_BOLD},
                                                {COLOR_GREEN, A_NORMAL},
                                                {COLOR_RED, A_NORMAL},
                                                {COLOR_YELLOW, A_NORMAL},
                                                {COLOR_MAGENTA, A_NORMAL},
                                                {COLOR_CYAN, A_NORMAL},
                                                {COLOR_RED, A_BOLD}}};

// endwin is not async-signal-safe, but the program is ending, and the alternative is a broken shell.
void RestoreAndDie(int signal) {
  endwin();
  (void)raise(signal);
}

void HandleFatalSignals(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : kFatalSignals) sigaction(signal, &action, nullptr);
}

bool StartColours() {
  const char* no_colour = getenv("NO_COLOR");
  if ((no_colour != nullptr && *no_colour != '\0') || !has_colors()) return false;
  start_color();
  use_default_colors();
  for (size_t ink = 0; ink < kInkLooks.size(); ++ink) {
    init_pair(static_cast<short>(ink + 1), kInkLooks[ink].colour, kDefaultColour);
  }
  init_pair(kHeadingPair, COLOR_BLACK, COLOR_GREEN);
  init_pair(kCursorPair, COLOR_BLACK, COLOR_CYAN);
  return true;
}

void SetLook(WINDOW* window, bool coloured, Ink ink, Paper paper) {
  attr_t attributes = kInkLooks[static_cast<size_t>(ink)].attributes;
  auto pair = static_cast<short>(static_cast<int>(ink) + 1);
  if (paper == Paper::kHeading) {
    attributes = coloured ? A_NORMAL : A_BOLD | A_UNDERLINE;
    pair = kHeadingPair;
  } else if (paper == Paper::kCursor) {
    attributes = coloured ? A_NORMAL : A_REVERSE;
    pair = kCursorPair;
  }
  wattr_set(window, attributes, coloured ? pair : short{0}, nullptr);
}

// With "?" for what the locale cannot show.
std::wstring WideText(std::string_view text) {
  std::wstring wide = boost::nowide::widen(Printable(text));
  std::ranges::replace_if(wide, [](wchar_t letter) { return wcwidth(letter) < 0; }, L'?');
  return wide;
}

int ColumnsOf(std::wstring_view text) { return wcswidth(text.data(), text.size()); }

// Exactly `width` columns. A "~" ends text that was cut.
std::wstring Fitted(std::wstring text, int width, bool right_aligned) {
  if (width <= 0) return L"";
  if (ColumnsOf(text) > width) {
    size_t kept = 0;
    for (int used = 0; used + wcwidth(text[kept]) < width; ++kept) used += wcwidth(text[kept]);
    text.replace(kept, std::wstring::npos, L"~");
  }
  return text.insert(right_aligned ? 0 : text.size(), width - ColumnsOf(text), L' ');
}

void DrawLine(WINDOW* window, bool coloured, const ScreenLine& line, int row) {
  const int columns = getmaxx(window);
  const auto own_width = [](const Cell& cell) {
    return cell.width == Cell::kNatural ? ColumnsOf(WideText(cell.text)) : std::max(cell.width, 0);
  };
  int rest = columns;
  for (const Cell& cell : line.cells) rest -= own_width(cell);

  int column = 0;
  for (const Cell& cell : line.cells) {
    const int width = std::min(cell.width == Cell::kRest ? std::max(rest, 0) : own_width(cell), columns - column);
    SetLook(window, coloured, cell.ink, line.paper);
    mvwaddwstr(window, row, column, Fitted(WideText(cell.text), width, cell.right_aligned).c_str());
    column += width;
  }
}

std::optional<char32_t> KeyOfCode(wint_t code) {
  constexpr auto kKeys = std::to_array<std::pair<wint_t, char32_t>>({
      {KEY_UP, kKeyUp},
      {KEY_DOWN, kKeyDown},
      {KEY_LEFT, kKeyLeft},
      {KEY_RIGHT, kKeyRight},
      {KEY_PPAGE, kKeyPageUp},
      {KEY_NPAGE, kKeyPageDown},
      {KEY_HOME, kKeyHome},
      {KEY_END, kKeyEnd},
      {KEY_BTAB, kKeyBackTab},
      {KEY_ENTER, kKeyEnter},
      {KEY_BACKSPACE, kKeyBackspace},
      {KEY_F(1), '?'},
      {KEY_F(10), kKeyQuit},
  });
  for (const auto& [known, key] : kKeys) {
    if (known == code) return key;
  }
  return std::nullopt;
}

}  // namespace

Result<std::unique_ptr<Terminal>> Terminal::Open() {
  // Standard input may be the profile.
  File keys(isatty(STDIN_FILENO) != 0 ? fdopen(dup(STDIN_FILENO), "r") : fopen("/dev/tty", "re"), fclose);
  if (!keys) return Fail("there is no terminal to read keys from: add --once for a plain table");
  (void)setlocale(LC_CTYPE, "");
  auto curses = std::make_unique<Curses>();
  curses->screen = newterm(nullptr, stdout, keys.get());
  if (curses->screen == nullptr) {
    return Fail("this machine does not know the terminal that TERM names: try TERM=xterm, or --once for a plain table");
  }
  // newterm reads the size before it begins to catch this signal, and would miss a change in between.
  (void)raise(SIGWINCH);
  HandleFatalSignals(RestoreAndDie);
  curses->window = stdscr;
  curses->coloured = StartColours();
  cbreak();
  noecho();
  curs_set(0);
  set_escdelay(kEscapeDelayMs);
  keypad(curses->window, true);
  nodelay(curses->window, true);
  return std::unique_ptr<Terminal>(new Terminal(std::move(keys), std::move(curses)));
}

Terminal::Terminal(File keys, std::unique_ptr<Curses> curses) : keys_(std::move(keys)), curses_(std::move(curses)) {}

Terminal::~Terminal() {
  HandleFatalSignals(SIG_DFL);
  endwin();
  delscreen(curses_->screen);
}

std::optional<char32_t> Terminal::ReadKey() {
  wint_t code = 0;
  for (int kind = 0; (kind = wget_wch(curses_->window, &code)) != ERR;) {
    if (kind != KEY_CODE_YES) return code == '\b' ? kKeyBackspace : static_cast<char32_t>(code);
    if (const auto key = KeyOfCode(code)) return key;
  }
  return std::nullopt;
}

ScreenSize Terminal::size() const { return {getmaxx(curses_->window), getmaxy(curses_->window)}; }

void Terminal::Draw(std::span<const ScreenLine> lines) {
  werase(curses_->window);
  for (int row = 0; row < std::min(static_cast<int>(lines.size()), size().rows); ++row) {
    DrawLine(curses_->window, curses_->coloured, lines[row], row);
  }
  wrefresh(curses_->window);
}

}  // namespace profd::cli::tui
