package main

type counter struct{ sum uint64 }

func (c *counter) inner(round uint64) {
	c.sum = c.sum*31 + round
}

//go:noinline
func outer(c *counter, rounds uint64) {
	for round := uint64(0); round < rounds; round++ {
		c.inner(round) // calls inner
	}
}

func main() {
	outer(&counter{}, 200000000)
}
