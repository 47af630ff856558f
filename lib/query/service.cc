#include "profd/query/service.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/query/image_name.h"

namespace profd {
namespace {

constexpr size_t kShortIdLength = 12;

// Docker and podman call an unnamed container by one of these adjectives and a surname.
bool IsRandomName(const std::string& name) {
  static const RE2 kRandom(
      "(admiring|adoring|affectionate|agitated|amazing|angry|awesome|beautiful|blissful|bold|boring|brave|busy|"
      "charming|clever|compassionate|competent|condescending|confident|cool|cranky|crazy|dazzling|determined|"
      "distracted|dreamy|eager|ecstatic|elastic|elated|elegant|eloquent|epic|exciting|fervent|festive|flamboyant|"
      "focused|friendly|frosty|funny|gallant|gifted|goofy|gracious|great|happy|hardcore|heuristic|hopeful|hungry|"
      "infallible|inspiring|intelligent|interesting|jolly|jovial|keen|kind|laughing|loving|lucid|magical|modest|musing|"
      "mystifying|naughty|nervous|nice|nifty|nostalgic|objective|optimistic|peaceful|pedantic|pensive|practical|"
      "priceless|quirky|quizzical|recursing|relaxed|reverent|romantic|sad|serene|sharp|silly|sleepy|stoic|strange|"
      "stupefied|suspicious|sweet|tender|thirsty|trusting|unruffled|upbeat|vibrant|vigilant|vigorous|wizardly|"
      "wonderful|xenodochial|youthful|zealous|zen)_[a-z]+[0-9]?");
  return RE2::FullMatch(name, kRandom);
}

// Schedulers and systemd end a name with a uuid, a hash or a counter.
std::string WithoutSerials(std::string name) {
  static const RE2 kSerial(R"(-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|-[a-z]?([0-9a-f]{12,}|[0-9]+)\b|_[0-9]+$)");
  RE2::GlobalReplace(&name, kSerial, "");
  return name;
}

std::string ServiceOfUnit(std::string unit) {
  if (unit.ends_with(".scope") || unit.starts_with("run-")) return WithoutSerials(std::move(unit));
  // A replica's number or a connection's addresses. An instance such as postgresql@15-main is a service of its own.
  static const RE2 kCountedInstance(R"(@([0-9-]+|[0-9]+-.*:.*)\.service$)");
  RE2::Replace(&unit, kCountedInstance, "@.service");
  return unit;
}

}  // namespace

std::string ServiceName(const Dictionary& names, const Task& task) {
  const std::string_view workload = names[task.workload];
  if (!workload.empty()) {
    const std::string_view space = names[task.pod_namespace];
    return space.empty() ? std::string(workload) : fmt::format("{}/{}", space, workload);
  }
  const std::string name(names[task.container_name]);
  const std::string_view repository = RepositoryOf(names[task.image]);
  const std::string_view program = repository.substr(repository.rfind('/') + 1);
  if (!program.empty() && (name.empty() || IsRandomName(name))) return std::string(program);
  if (std::string service = WithoutSerials(name); !service.empty()) return service;
  if (task.container != StringId::kEmpty) return std::string(names[task.container].substr(0, kShortIdLength));
  if (task.unit != StringId::kEmpty) return ServiceOfUnit(std::string(names[task.unit]));
  return task.kind == TaskKind::kUser ? "other" : "kernel";
}

}  // namespace profd
