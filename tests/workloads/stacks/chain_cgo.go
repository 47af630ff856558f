// Spins in C, called from Go.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer -I${SRCDIR}/.. -D_GNU_SOURCE
#include "truth.h"

FRAME static void c_spin(void) { burn(150000); }
FRAME static void c_outer(void) {
  c_spin();
  NO_TAIL_CALL();
}
*/
import "C"

//go:noinline
func callC() {
	C.c_outer()
}

func main() {
	callC()
}
