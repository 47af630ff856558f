// The instructions of detours.c and toy_jit.c, for each CPU.
#pragma once

#include <stdint.h>

enum { kSlot = 64 };  // from a toy JIT's outer code to its inner

#define FUNCTION(name, code) ".type " name ", %function\n" name ": " code "\n .size " name ", . - " name "\n"
#define DESCRIBED(name, code) FUNCTION(name, ".cfi_startproc\n" code "\n .cfi_endproc")

#if defined(__x86_64__)

typedef uint8_t Code;

// push rbp; mov rbp, rsp; call rdi; pop rbp; ret
#define FRAMED_CALL 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3
// push rbp; mov rbp, rsp; mov ecx, 1 << 26; again: call kSlot; dec ecx; jnz again; pop rbp; ret
#define FRAMED_LOOP \
  0x55, 0x48, 0x89, 0xe5, 0xb9, 0, 0, 0, 4, 0xe8, kSlot - 14, 0, 0, 0, 0xff, 0xc9, 0x75, 0xf7, 0x5d, 0xc3
// push rbp; mov rbp, rsp; pop rbp; ret
#define FRAMED_NOTHING 0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3
// sub rsp, 8; call rdi; add rsp, 8; ret
#define FRAMELESS_CALL 0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x48, 0x83, 0xc4, 8, 0xc3
// mov [rsp - 8], rdi; mov ecx, 1 << 20; again: dec ecx; jnz again; ret
#define FRAMELESS_LOOP 0x48, 0x89, 0x7c, 0x24, 0xf8, 0xb9, 0, 0, 16, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3
// push rbp; mov rbp, rsp; push rdi; push rdi; mov ecx, 1 << 20; again: dec ecx; jnz again; leave; ret
#define LOOP_UNDER_ARGUMENT 0x55, 0x48, 0x89, 0xe5, 0x57, 0x57, 0xb9, 0, 0, 16, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc9, 0xc3

#define EMULATED_FIRST "push %rbx\n .cfi_def_cfa_offset 16\n pop %rbx\n .cfi_def_cfa_offset 8\n ret"
#define STEPPED_FIRST "sub $24, %rsp\n .cfi_def_cfa_offset 32\n add $24, %rsp\n .cfi_def_cfa_offset 8\n ret"
#define ON_STACK                                                                                             \
  "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset rbp, -16\n mov %rsp, %rbp\n .cfi_def_cfa_register rbp\n" \
  "mov %rsi, %rsp\n call *%rdi\n leave\n .cfi_def_cfa rsp, 8\n ret"
// The CFA is [rsp] + 8.
#define ON_LINKED_STACK                                                                       \
  "mov %rsp, -16(%rsi)\n lea -16(%rsi), %rsp\n .cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8\n" \
  "call *%rdi\n pop %rsp\n .cfi_def_cfa rsp, 8\n ret"
#define OBSCURE_FRAME(rules) \
  "mov $24, %eax\n sub %rax, %rsp\n" rules "\n movq $1, 8(%rsp)\n call *%rdi\n add $24, %rsp\n ret"
#define RIGHT_RULES ".cfi_def_cfa_offset 32"
#define WRONG_RULES ".cfi_def_cfa_offset 16"

#elif defined(__aarch64__)

typedef uint32_t Code;

#define ENTER 0xa9bf7bfd, 0x910003fd             // stp x29, x30, [sp, -16]!; mov x29, sp
#define LEAVE 0xa8c17bfd, 0xd65f03c0             // ldp x29, x30, [sp], 16; ret
#define LOOP 0x52a00209, 0x71000529, 0x54ffffe1  // mov w9, 1 << 20; again: subs w9, w9, 1; b.ne again

// blr x0
#define FRAMED_CALL ENTER, 0xd63f0000, LEAVE
// mov w9, 1 << 22; again: bl kSlot; subs w9, w9, 1; b.ne again
#define FRAMED_LOOP ENTER, 0x52a00809, 0x94000000 + kSlot / 4 - 3, 0x71000529, 0x54ffffc1, LEAVE
#define FRAMED_NOTHING ENTER, LEAVE
// str x30, [sp, -16]!; blr x0; ldr x30, [sp], 16; ret
#define FRAMELESS_CALL 0xf81f0ffe, 0xd63f0000, 0xf84107fe, 0xd65f03c0
// sub sp, sp, 16; then add sp, sp, 16; ret
#define FRAMELESS_LOOP 0xd10043ff, LOOP, 0x910043ff, 0xd65f03c0
// stp x0, x0, [sp, -16]!; then mov sp, x29
#define LOOP_UNDER_ARGUMENT ENTER, 0xa9bf03e0, LOOP, 0x910003bf, LEAVE

#define EMULATED_FIRST "adr x0, .\n ret"
#define STEPPED_FIRST "sub sp, sp, 32\n .cfi_def_cfa_offset 32\n add sp, sp, 32\n .cfi_def_cfa_offset 0\n ret"
#define ON_STACK                                                                                           \
  "stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n"       \
  "mov x29, sp\n .cfi_def_cfa_register x29\n mov sp, x1\n blr x0\n mov sp, x29\n ldp x29, x30, [sp], 16\n" \
  ".cfi_def_cfa sp, 0\n .cfi_restore x29\n .cfi_restore x30\n ret"
// The CFA is [sp] + 16.
#define ON_LINKED_STACK                                                                                     \
  "str x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x30, -16\n mov x9, sp\n str x9, [x1, -16]!\n" \
  "mov sp, x1\n .cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16\n blr x0\n ldr x9, [sp]\n mov sp, x9\n"        \
  ".cfi_def_cfa sp, 16\n ldr x30, [sp], 16\n .cfi_def_cfa_offset 0\n .cfi_restore x30\n ret"
#define OBSCURE_FRAME(rules)                                \
  "mov x9, 32\n sub sp, sp, x9\n str x30, [sp, 24]\n" rules \
  "\n str x9, [sp, 8]\n blr x0\n ldr x30, [sp, 24]\n"       \
  "add sp, sp, 32\n ret"
#define RIGHT_RULES ".cfi_def_cfa_offset 32\n .cfi_offset x30, -8"
#define WRONG_RULES ".cfi_def_cfa_offset 16\n .cfi_offset x30, -8"

#endif
