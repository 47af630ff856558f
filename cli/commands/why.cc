#include "profd/why/why.h"

#include "cli/common/command.h"
#include "cli/common/explain.h"
#include "cli/common/select_options.h"
#include "profd/base/log.h"
#include "profd/base/text.h"
#include "profd/query/notes.h"

namespace profd::cli::commands {
namespace {

constexpr Duration kWhyLength = std::chrono::minutes(5);

class WhyCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.AddFlag("--json", json_, "Print JSON");
    select_.Declare(options);
  }

  Result<int> Run(const Globals& globals) override {
    auto query = select_.Query(kWhyLength);
    PROFD_TRY(query);
    const auto source = ProfileSource::Open(globals, select_.input);
    PROFD_TRY(source);
    auto why = Diagnose(std::bind_front(&ProfileSource::Fetch, &*source), *query);
    PROFD_TRY(why);
    why->info.grain = {};  // findings are far above it
    ExplainRange(*source, *query, why->info, NotesOf(why->info, TypeChoice::kWall));
    if (why->summary.empty() && why->findings.empty()) {
      query->selection.type = TypeChoice::kWall;
      ExplainEmpty(*source, *query, why->info, "threads");
    }
    if (!select_.input.empty()) {
      for (Finding& finding : why->findings) finding.next.options.emplace_back("input", select_.input);
    }
    PROFD_TRY(Print(json_ ? WhyToJson(*why, *query) : Text(*why, *query, globals)));
    return 0;
  }

 private:
  static std::string Text(const Why& why, const ProfileQuery& query, const Globals& globals) {
    if (why.summary.empty() && why.findings.empty()) return "";
    std::string text = fmt::format("{}\n{}\n", DescribeCoverage(why.info), why.summary);
    if (why.findings.empty()) text += "\nNothing stands out.\n";
    for (size_t place = 0; place < why.findings.size(); ++place) {
      const Finding& finding = why.findings[place];
      text += fmt::format("\n{}. {}\n   {} {}\n", place + 1, Printable(finding.text), globals.Profctl(),
                          Printable(CommandLineOf(finding.next, query)));
    }
    return text;
  }

  SelectOptions select_;
  bool json_ = false;
};

const Registration<WhyCommand> kWhy("why", "Say what holds up a process, a unit, a container or the machine",
                                    "  profctl why\n"
                                    "  profctl why --unit shop --since 03:00 --until 03:30\n"
                                    "  profctl why --pid 1234 --json\n");

}  // namespace
}  // namespace profd::cli::commands
