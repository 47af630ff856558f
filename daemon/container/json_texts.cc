#include "daemon/container/json_texts.h"

#include <nlohmann/json.hpp>
#include <vector>

namespace profd::container {
namespace {

class TextFinder final : public nlohmann::json::json_sax_t {
 public:
  explicit TextFinder(const TextVisitor& visit) : visit_(visit) {}

  bool string(std::string& text) override { return visit_(path_, text); }
  bool key(std::string& name) override {
    path_.resize(starts_.back());
    path_.append("/").append(name);
    return true;
  }
  bool start_object(size_t /*size*/) override { return Enter(); }
  bool start_array(size_t /*size*/) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const nlohmann::json::exception& /*why*/) override {
    return false;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

 private:
  static constexpr size_t kMaxDepth = 32;

  bool Enter() {
    starts_.push_back(path_.size());
    return starts_.size() <= kMaxDepth;
  }
  bool Leave() {
    path_.resize(starts_.back());
    starts_.pop_back();
    return true;
  }

  const TextVisitor& visit_;
  std::string path_;
  std::vector<size_t> starts_;
};

}  // namespace

void ForEachText(std::string_view json, const TextVisitor& visit) {
  if (json.empty()) return;
  TextFinder finder(visit);
  nlohmann::json::sax_parse(json, &finder);
}

void CopyTexts(std::string_view json, const std::map<std::string_view, std::string*>& wanted) {
  ForEachText(json, [&](std::string_view path, std::string_view text) {
    if (const auto found = wanted.find(path); found != wanted.end()) *found->second = text;
    return true;
  });
}

}  // namespace profd::container
