// Inlined Go calls. The tests of names build it.
package main

var sink int

type basket struct{ items []int }

func (b *basket) weigh(i int) { sink += b.items[i] * 3 }

func middle(b *basket, i int) { b.weigh(i) }

//go:noinline
func outer(b *basket) {
	for i := 0; i < 3; i++ {
		middle(b, i)
	}
}

func main() { outer(&basket{items: []int{1, 2, 3}}) }
