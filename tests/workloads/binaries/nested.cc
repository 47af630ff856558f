// Every kind of C++ name, inlined and not. The tests of names build it.

volatile long sink;

namespace shop {
namespace {

[[gnu::always_inline]] inline void Weigh(long grams) { sink = sink + grams; }

}  // namespace

template <typename T>
struct Basket {
  [[gnu::always_inline]] void operator+=(T item) const { Weigh(item * 3); }
  [[gnu::noinline]] void Fill(T count) const {
    for (T i = 0; i < count; ++i) *this += i;
  }
};

[[gnu::noinline, gnu::cold]] void Complain(long count) { sink = -count; }

[[gnu::noinline]] long Checkout(long count) {
  if (count == 77) {
    Complain(count);
    Complain(sink);
  }
  Basket<long>().Fill(count);
  return sink;
}

}  // namespace shop

int main(int argc, char** /*argv*/) { return static_cast<int>(shop::Checkout(argc)); }
