// Spins in C, called from Go, and then in Go, called from that C.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer -I${SRCDIR}/.. -D_GNU_SOURCE
#include "truth.h"

extern void goCallback(void);

FRAME static void c_spin(void) { burn(150000); }
FRAME static void c_outer(void) {
  c_spin();
  goCallback();
  NO_TAIL_CALL();
}
*/
import "C"

//go:noinline
func goSpin() {
	for i := 0; i < 200000000; i++ {
	}
}

//export goCallback
func goCallback() {
	goSpin()
}

//go:noinline
func callC() {
	C.c_outer()
}

func main() {
	callC()
}
