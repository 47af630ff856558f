#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace profd::test {

// In the window.
struct Point {
  int x = 0;
  int y = 0;
};

// Headless Chromium, driven through chromedriver. Every method throws if the browser refuses.
class Browser {
 public:
  // Starting takes seconds, so all tests use one.
  static Browser& Shared();
  static bool Installed();

  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  void Open(const std::string& url);
  void Reload() { Call("/refresh"); }
  void Back() { Call("/back"); }
  void Resize(int width, int height);
  void SetZone(const std::string& zone) { DevTools("Emulation.setTimezoneOverride", {{"timezoneId", zone}}); }
  void SaveDownloadsIn(const std::string& folder);
  nlohmann::json Evaluate(const std::string& expression);

  // What the user sees of the first match, with each run of white space as one space. Empty if it is hidden.
  std::string Text(const std::string& selector);
  // Waits for it.
  testing::AssertionResult Shows(const std::string& selector, const std::string& text);
  // Errors and warnings since the last call.
  std::vector<std::string> Complaints();

  // A share of an element's width across, and some pixels down.
  Point At(const std::string& selector, double across, int down);
  void Hover(Point point);
  void Drag(Point from, Point to, int button = 0);
  void RightClick(Point point) { Drag(point, point, 2); }
  void Click(Point point) { Drag(point, point); }
  void Click(const std::string& selector) { Click(At(selector, 0.5, 8)); }
  // Into whatever has the focus. "\n" is Enter, "\x1b" is Escape, "\v" is the down arrow and "\f" the right one.
  void Type(std::string_view keys);

 private:
  nlohmann::json Call(const std::string& path, const nlohmann::json& body = nlohmann::json::object());
  void DevTools(const std::string& command, const nlohmann::json& parameters) {
    Call("/goog/cdp/execute", {{"cmd", command}, {"params", parameters}});
  }
  void Act(const std::string& device, const nlohmann::json& actions);

  TempDir dir_;
  int port_;
  Child driver_;
  std::string url_;
};

// Skips without Chromium, and fails a test whose page logged an error.
class BrowserTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static Browser& page() { return Browser::Shared(); }
  // The middle of a row of a flame graph, counted from 0.
  static Point Box(int row, double across, const std::string& graph = "#graph");
  static std::string Tooltip(Point point);
  // The parts of the page that are cut off, or scroll sideways.
  static std::string Overflowing();

  TempDir dir;
};

}  // namespace profd::test
