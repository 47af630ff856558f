// Inlined Rust calls, and a trait's method. The tests of names build it.
trait Weigh {
    fn weigh(&self) -> usize;
}

pub struct Basket(usize);

#[inline(always)]
fn innermost(grams: usize) -> usize {
    unsafe { std::ptr::read_volatile(&grams) * 3 }
}

impl Weigh for Basket {
    #[inline(never)]
    fn weigh(&self) -> usize {
        innermost(self.0) + 1
    }
}

fn main() {
    std::process::exit(Basket(std::env::args().count()).weigh() as i32);
}
