// bare_assembly: calls three functions 300 times each. As assemblers leave them unless asked, they have no size, only
// one has a type, and their labels and data are symbols too. Fails if that data changes.
#if defined(__x86_64__)
#define SAVE "push %rbx\n"
#define COUNT "mov %rdi, %rbx\n"
#define REPEAT(label) label ": imul $31, %rax, %rax\n dec %rbx\n jnz " label "\n"
#define RESTORE "pop %rbx\n"
#define LIKE_CODE 0xc3909090
#elif defined(__aarch64__)
#define SAVE "str x19, [sp, -16]!\n"
#define COUNT "mov x19, x0\n"
#define REPEAT(label) label ": mul x1, x1, x19\n subs x19, x19, 1\n b.ne " label "\n"
#define RESTORE "ldr x19, [sp], 16\n"
#define LIKE_CODE 0xd65f03c0
#endif
#define TEXT(number) #number
#define WORD(number) ".long " TEXT(number) "\n"

__asm__(
    ".macro mixer name\n"
    "  .balign 16\n"
    "\\name:\n" SAVE COUNT REPEAT("\\name\\().rows") COUNT REPEAT("\\name\\().columns") RESTORE
    "  ret\n"
    ".endm\n"
    ".pushsection .text\n"
    ".globl mix_plain, mix_typed\n"
    ".type mix_typed, %function\n"
    "mixer mix_plain\n"
    "mixer mix_typed\n"
    "mixer mix_local\n"
    "mix_table:" WORD(LIKE_CODE) ".popsection\n");

#pragma GCC visibility push(hidden)  // a local label can have no entry in the global offset table
long mix_plain(long), mix_typed(long), mix_local(long);
extern const volatile unsigned mix_table;
#pragma GCC visibility pop

int main(void) {
  for (int i = 0; i < 300; i++) {
    mix_plain(50000);
    mix_typed(50000);
    mix_local(50000);
  }
  return mix_table != LIKE_CODE;
}
