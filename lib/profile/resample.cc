#include "lib/profile/resample.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace profd {
namespace {

struct Drawn {
  Amount* amount;
  double factor;  // what it stands for, over its own value
};

// The members are laid end to end, and one draw falls at random in each equal step.
std::vector<Drawn> Draw(std::span<Amount* const> members, int64_t total, int64_t draws, std::mt19937_64& random) {
  const double step = static_cast<double>(total) / static_cast<double>(draws);
  std::uniform_real_distribution<double> within;
  std::vector<Drawn> drawn;
  int64_t made = 0;
  int64_t passed = 0;
  double next = within(random) * step;
  for (Amount* member : members) {
    passed += member->value;
    const int64_t before = made;
    while (made < draws && (next < static_cast<double>(passed) || member == members.back())) {
      next = (static_cast<double>(++made) + within(random)) * step;
    }
    if (made == before) {
      *member = {};
    } else {
      drawn.push_back({member, static_cast<double>(made - before) * step / static_cast<double>(member->value)});
    }
  }
  return drawn;
}

// Scales one field of each drawn sample by its factor, and then all of them so that they add up to `total`.
void ShareOut(std::span<const Drawn> drawn, int64_t Amount::* field, int64_t total) {
  const auto weight = [&](const Drawn& one) { return one.factor * static_cast<double>(one.amount->*field); };
  double all = 0;
  for (const Drawn& one : drawn) all += weight(one);
  double passed = 0;
  int64_t given = 0;
  for (const Drawn& one : drawn) {
    passed += all > 0 ? weight(one) / all : 1.0 / static_cast<double>(drawn.size());
    const int64_t due = passed < 1 && &one != &drawn.back() ? std::llround(passed * static_cast<double>(total)) : total;
    one.amount->*field = due - std::exchange(given, due);
  }
}

bool ResamplePool(std::span<Amount* const> members, int64_t grain, std::mt19937_64& random) {
  Amount total;
  for (const Amount* member : members) total += *member;
  const int64_t draws = std::max<int64_t>((total.value + grain / 2) / grain, 1);
  if (draws >= std::ssize(members)) return false;
  const std::vector<Drawn> drawn = Draw(members, total.value, draws, random);
  for (const auto& field : kAmountFields) ShareOut(drawn, field.member, total.*field.member);
  return true;
}

}  // namespace

int64_t GrainToLeave(std::vector<int64_t> values, size_t most) {
  if (values.size() <= most) return 0;
  std::ranges::sort(values, std::greater());
  int64_t rest = std::reduce(values.begin(), values.end());
  for (size_t kept = 0;; rest -= values[kept++]) {
    const int64_t grain = rest / static_cast<int64_t>(most - kept);
    if (values[kept] < grain || kept + 1 == most) return grain;
  }
}

SampleKey PoolKey(SampleKey key) {
  key.stack = key.waker_stack = StackId::kEmpty;
  key.waker = key.lender = TaskId::kNone;
  if (key.cause_kind == CauseKind::kNone) key.cause = TaskId::kNone;  // it is the rival for a CPU
  return key;
}

Grains GrainsToLeave(std::span<const Sample> samples, size_t most) {
  std::array<std::vector<int64_t>, Grains().size()> values;
  for (const auto& [key, amount] : samples) {
    if (amount.value > 0) values[Index(key.type)].push_back(amount.value);
  }
  Grains grains{};
  for (size_t type = 0; type < grains.size(); ++type) {
    grains[type] = GrainToLeave(std::move(values[type]), std::max<size_t>(most, 1));
  }
  return grains;
}

Grains Resample(std::vector<Sample>& samples, const Grains& grains, const std::function<bool(StackId)>& stands_alone,
                uint64_t seed) {
  Interner<uint32_t, SampleKey> keys;
  // Two for each key: a stack that stands for unseen time does not hand that to one that stands for none.
  std::vector<std::vector<Amount*>> pools;
  for (auto& [key, amount] : samples) {
    if (amount.value <= 0 || amount.value >= grains[Index(key.type)]) continue;
    // The end of a long wait weighs as much as the time that it claims. A light one gives up its claim.
    if (amount.earlier >= grains[Index(key.type)]) continue;
    amount.earlier = key.waited_ms = key.waited_until = 0;
    SampleKey shared = PoolKey(key);
    if (stands_alone(key.stack)) shared.stack = key.stack;
    const size_t pool = 2 * keys.Intern(shared) + (amount.unseen != 0 ? 1 : 0);
    pools.resize(2 * keys.size());
    pools[pool].push_back(&amount);
  }

  Grains used{};
  std::mt19937_64 random(seed);
  for (size_t pool = 0; pool < pools.size(); ++pool) {
    const size_t type = Index(keys[pool / 2].type);
    if (pools[pool].size() > 1 && ResamplePool(pools[pool], grains[type], random)) used[type] = grains[type];
  }
  std::erase_if(samples, [](const Sample& sample) { return sample.amount == Amount{}; });
  return used;
}

}  // namespace profd
