#include "daemon/reader/elf/probe_plan.h"

#include <gmock/gmock.h>

#include <list>
#include <map>

#include "profd/abi/probes.h"

namespace profd {
namespace {

constexpr uint64_t kEntry = 0x401000;
constexpr uint64_t kEntryInFile = 0x1000;

using RolesByOffset = std::map<uint64_t, uint32_t>;

elf::FunctionCode FunctionOf(std::initializer_list<uint8_t> code) {
  static std::list<std::string> kept;
  return {.body = {kEntry, kEntryInFile, kept.emplace_back(code.begin(), code.end())}};
}

RolesByOffset RolesIn(const elf::ProbePlan& plan) {
  RolesByOffset roles;
  for (const elf::ProbePoint& point : plan.points) roles[point.file_offset - kEntryInFile] = point.roles;
  return roles;
}

TEST(ProbePoints, EveryReturnIsProbedAndNoByteThatOnlyLooksLikeOne) {
  // test %edi,%edi; je +6; mov $0xc3c3c3c3,%eax; ret; ret
  const auto plan = elf::PlanProbes(FunctionOf({0x85, 0xff, 0x74, 0x06, 0xb8, 0xc3, 0xc3, 0xc3, 0xc3, 0xc3, 0xc3}));
  EXPECT_EQ(RolesIn(plan), (RolesByOffset{{0, kProbeEntry}, {9, kProbeReturn}, {10, kProbeReturn}}));
  EXPECT_FALSE(plan.has_other_exits);
}

TEST(ProbePoints, DataInsideAFunctionGetsNoBreakpoint) {
  // jmp +2; two bytes of data; ret
  const auto plan = elf::PlanProbes(FunctionOf({0xeb, 0x02, 0xc3, 0xc3, 0xc3}));
  EXPECT_EQ(RolesIn(plan), (RolesByOffset{{0, kProbeEntry}, {4, kProbeReturn}}));
}

TEST(ProbePoints, AJumpToTheEntryIsNoNewCallAndAJumpElsewhereIsAnExit) {
  // dec %edi; jne entry; jmp +0x100
  const auto plan = elf::PlanProbes(FunctionOf({0xff, 0xcf, 0x75, 0xfc, 0xe9, 0x00, 0x01, 0x00, 0x00}));
  EXPECT_EQ(RolesIn(plan), (RolesByOffset{{0, kProbeEntry}, {2, kProbeLoop}, {4, kProbeTailCall}}));
  EXPECT_TRUE(plan.has_other_exits);
}

TEST(ProbePoints, AColdPartCanReturnForItsFunction) {
  elf::FunctionCode function = FunctionOf({0x74, 0x3e, 0xc3});  // je +0x3e; ret
  function.cold_parts.push_back({kEntry + 0x40, kEntryInFile + 0x40, "\xc3"});
  EXPECT_EQ(RolesIn(elf::PlanProbes(function)),
            (RolesByOffset{{0, kProbeEntry}, {2, kProbeReturn}, {0x40, kProbeReturn}}));
}

TEST(ProbePoints, TheCasesOfASwitchAreFound) {
  // jmp *%rax; ret; ret
  EXPECT_EQ(RolesIn(elf::PlanProbes(FunctionOf({0xff, 0xe0, 0xc3, 0xc3}))),
            (RolesByOffset{{0, kProbeEntry}, {2, kProbeReturn}, {3, kProbeReturn}}));
}

TEST(ProbePoints, AFirstInstructionThatTheKernelWouldMisreadIsPassedOver) {
  // vpcmpeqb, with the opcode of je; lock incl; dec %edi; jne start; ret
  const auto plan =
      elf::PlanProbes(FunctionOf({0xc5, 0xfd, 0x74, 0x0f, 0xf0, 0xff, 0x07, 0xff, 0xcf, 0x75, 0xf5, 0xc3}));
  EXPECT_EQ(RolesIn(plan), (RolesByOffset{{7, kProbeEntry}, {9, kProbeLoop}, {11, kProbeReturn}}));
  EXPECT_THAT(elf::PlanProbes(FunctionOf({0xcc, 0xc3})).problem, testing::HasSubstr("probe safely"));
  EXPECT_THAT(elf::PlanProbes(FunctionOf({})).points, testing::IsEmpty());
}

TEST(ProbePoints, WhatFollowsAFunctionWithNoSizeGetsNoBreakpoint) {
  elf::FunctionCode function = FunctionOf({0xff, 0xe0, 0xc3, 0xc3});  // jmp *%rax; cases or data
  function.sized = false;
  EXPECT_EQ(RolesIn(elf::PlanProbes(function)), (RolesByOffset{{0, kProbeEntry}}));
  EXPECT_TRUE(elf::PlanProbes(function).has_other_exits);
}

TEST(ProbePoints, TheColdPartOfANamesakeIsLeftAlone) {
  elf::FunctionCode function = FunctionOf({0xff, 0xe0, 0xc3});  // jmp *%rax; ret
  function.cold_parts.push_back({kEntry + 0x40, kEntryInFile + 0x40, "\xc3"});
  EXPECT_EQ(RolesIn(elf::PlanProbes(function)), (RolesByOffset{{0, kProbeEntry}, {2, kProbeReturn}}));
}

TEST(ProbePoints, ExitsAreFollowedThroughJumpsAndNotIntoAStub) {
  // 0: je 4; jmp 7.  4: ret; jmp 0.  7: endbr64; jmp *0(%rip)
  const elf::CodeRange all =
      FunctionOf({0x74, 0x02, 0xeb, 0x03, 0xc3, 0xeb, 0xf9, 0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0x25, 0, 0, 0, 0}).body;
  const auto exits = elf::FollowExits(kEntry + 5, [&](uint64_t address) {
    const uint64_t at = address - kEntry;
    const std::map<uint64_t, size_t> sizes{{0, 4}, {4, 1}, {5, 2}, {7, 10}};
    return elf::FunctionCode{.body = {address, kEntryInFile + at, all.code.substr(at, sizes.at(at))}};
  });
  EXPECT_EQ(RolesIn({.points = exits}), (RolesByOffset{{2, kProbeTailCall}, {4, kProbeReturn}}));
}

}  // namespace
}  // namespace profd
