#include "tests/system/views/browser.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <map>

#include "tests/support/net.h"
#include "tests/support/requirements.h"
#include "tests/support/wait.h"
#include "tests/system/views/http_client.h"

namespace profd::test {
namespace {

using nlohmann::json;

constexpr const char* kChromedriver = "/usr/bin/chromedriver";

json MoveTo(Point point) { return {{"type", "pointerMove"}, {"duration", 0}, {"x", point.x}, {"y", point.y}}; }

}  // namespace

Browser& Browser::Shared() {
  static Browser browser;
  return browser;
}

bool Browser::Installed() { return Exists(kChromedriver); }

Browser::Browser()
    : port_(FreePort()),
      driver_({kChromedriver, fmt::format("--port={}", port_)},
              {.env = {"HOME=" + dir_.path(), "TMPDIR=" + dir_.path(), "TZ=UTC"}}),
      url_(fmt::format("http://127.0.0.1:{}/session", port_)) {
  if (!WaitUntil([&] { return PortAnswers(port_); })) throw std::runtime_error("chromedriver: " + driver_.Err());
  json arguments = {"--headless",
                    "--disable-gpu",
                    "--disable-quic",
                    "--disable-dev-shm-usage",
                    "--no-first-run",
                    "--disable-background-networking",
                    "--disable-component-update",
                    "--disable-sync",
                    "--no-proxy-server",
                    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                    "--window-size=1300,900",
                    "--user-data-dir=" + dir_.Path("profile")};
  if (geteuid() == 0) arguments.push_back("--no-sandbox");
  json request;
  request["capabilities"]["alwaysMatch"]["goog:chromeOptions"]["args"] = arguments;
  url_ += "/" + Call("", request)["sessionId"].get<std::string>();
}

Browser::~Browser() {
  if (driver_.Running()) HttpCall("DELETE", url_);
}

json Browser::Call(const std::string& path, const json& body) {
  const HttpAnswer answer = HttpCall("POST", url_ + path, {"Content-Type: application/json"}, body.dump());
  if (answer.status != 200) throw std::runtime_error(body.dump() + ": " + answer.body.substr(0, 600));
  return json::parse(answer.body)["value"];
}

void Browser::Open(const std::string& url) { Call("/url", {{"url", url}}); }

void Browser::Resize(int width, int height) {
  DevTools("Emulation.setDeviceMetricsOverride",
           {{"width", width}, {"height", height}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

void Browser::SaveDownloadsIn(const std::string& folder) {
  DevTools("Browser.setDownloadBehavior", {{"behavior", "allow"}, {"downloadPath", folder}});
}

json Browser::Evaluate(const std::string& expression) {
  return Call("/execute/sync", {{"script", "return " + expression}, {"args", json::array()}});
}

std::string Browser::Text(const std::string& selector) {
  return Evaluate(fmt::format(R"(((node) => node?.checkVisibility() ? node.innerText.replace(/\s+/g, " ").trim() : ""))"
                              "(document.querySelector({}))",
                              json(selector).dump()));
}

testing::AssertionResult Browser::Shows(const std::string& selector, const std::string& text) {
  if (WaitUntil([&] { return Text(selector).find(text) != std::string::npos; })) return testing::AssertionSuccess();
  return testing::AssertionFailure() << selector << " shows \"" << Text(selector) << "\" in: " << Text("body");
}

std::vector<std::string> Browser::Complaints() {
  std::vector<std::string> messages;
  for (const json& entry : Call("/se/log", {{"type", "browser"}})) {
    // The page shows a refused request itself, and reading pixels back draws advice on speed.
    if (entry["source"] != "network" && entry["source"] != "rendering") messages.push_back(entry["message"]);
  }
  return messages;
}

Point Browser::At(const std::string& selector, double across, int down) {
  const json box = Evaluate(fmt::format("document.querySelector({}).getBoundingClientRect()", json(selector).dump()));
  return {static_cast<int>(box["x"].get<double>() + across * box["width"].get<double>()), box["y"].get<int>() + down};
}

void Browser::Act(const std::string& device, const json& actions) {
  Call("/actions", {{"actions", json::array({{{"type", device}, {"id", device}, {"actions", actions}}})}});
}

void Browser::Hover(Point point) { Act("pointer", json::array({MoveTo(point)})); }

void Browser::Drag(Point from, Point to, int button) {
  Act("pointer", {MoveTo(from),
                  {{"type", "pointerDown"}, {"button", button}},
                  MoveTo(to),
                  {{"type", "pointerUp"}, {"button", button}}});
}

void Browser::Type(std::string_view keys) {
  const std::map<char, std::string> named = {
      {'\n', "\uE007"}, {'\x1b', "\uE00C"}, {'\t', "\uE004"}, {'\v', "\uE015"}, {'\f', "\uE014"}};
  json actions;
  for (const char key : keys) {
    const std::string name = named.contains(key) ? named.at(key) : std::string(1, key);
    for (const char* type : {"keyDown", "keyUp"}) actions.push_back({{"type", type}, {"value", name}});
  }
  Act("key", actions);
}

void BrowserTest::SetUp() {
  PROFD_REQUIRE(Browser::Installed(), "install chromium and chromium-driver");
  page().Resize(1280, 800);
  page().SetZone("UTC");
}

void BrowserTest::TearDown() {
  if (!Browser::Installed()) return;
  EXPECT_THAT(page().Complaints(), testing::IsEmpty());
  page().Open("about:blank");
}

Point BrowserTest::Box(int row, double across, const std::string& graph) {
  return page().At(graph + " canvas", across, row * 20 + 10);
}

std::string BrowserTest::Overflowing() {
  return page().Evaluate(
      R"([...document.querySelectorAll("html, .scroller, td")])"
      R"(.filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.id || node.tagName).join())");
}

std::string BrowserTest::Tooltip(Point point) {
  page().Hover(point);
  return page().Text("#tooltip");
}

}  // namespace profd::test
