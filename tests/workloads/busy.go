// busy SECONDS [PROFILE]: goroutines, growing stacks, garbage and system calls. It can write Go's own profile of itself.
package main

import (
	"encoding/json"
	"os"
	"runtime/pprof"
	"sort"
	"strconv"
	"time"
)

//go:noinline
func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func shuffleText(done chan int) {
	items := map[string][]int{}
	for i := 0; i < 2000; i++ {
		key := strconv.Itoa(i % 97)
		items[key] = append(items[key], i*7919%997)
	}
	for _, numbers := range items {
		sort.Ints(numbers)
		os.Getppid()
	}
	text, _ := json.Marshal(items)
	json.Unmarshal(text, &items)
	done <- fibonacci(24)
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	if len(os.Args) > 2 {
		file, _ := os.Create(os.Args[2])
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	done := make(chan int)
	for start := time.Now(); time.Since(start).Seconds() < seconds; <-done {
		go shuffleText(done)
	}
}
