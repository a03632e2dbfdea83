// An inventory service. A case chooses its trouble by the routes that it asks for.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var (
	prices, shelves, orders sync.Mutex
	refresher               sync.Once
	lookups                 int64
)

func after(milliseconds time.Duration) func() any {
	return func() any {
		time.Sleep(milliseconds * time.Millisecond)
		return "done"
	}
}

func exchangeRates() any {
	if atomic.AddInt64(&lookups, 1)%100 == 0 {
		time.Sleep(400 * time.Millisecond)
	}
	return 1.08
}

func refreshPrices() {
	for range time.Tick(time.Second) {
		prices.Lock()
		time.Sleep(300 * time.Millisecond)
		prices.Unlock()
	}
}

func price() any {
	refresher.Do(func() { go refreshPrices() })
	prices.Lock()
	defer prices.Unlock()
	return 42
}

//go:noinline
func findDuplicates() any {
	items, found := make([]int, 12000), 0
	for i := range items {
		items[i] = i * i % 9973
		for _, earlier := range items[:i] {
			if earlier == items[i] {
				found++
			}
		}
	}
	return found
}

func inOrder(first, second *sync.Mutex) any {
	first.Lock()
	defer first.Unlock()
	time.Sleep(100 * time.Millisecond)
	second.Lock()
	defer second.Unlock()
	return "moved"
}

func restock() any { return inOrder(&shelves, &orders) }
func cancel() any  { return inOrder(&orders, &shelves) }

func countVisit() any {
	cache, err := net.Dial("tcp", "127.0.0.1:"+os.Getenv("CACHE"))
	if err != nil {
		return err
	}
	defer cache.Close()
	cache.SetDeadline(time.Now().Add(2 * time.Second))
	fmt.Fprint(cache, "INCR visits\r\n")
	line, err := bufio.NewReader(cache).ReadString('\n')
	if err != nil {
		return err
	}
	return line
}

// checkSupplier never closes the body, so its connection is neither used again nor closed.
func checkSupplier() any {
	reply, err := get("home")
	if err != nil {
		return err
	}
	return reply.StatusCode
}

func init() {
	route("stock", after(0))
	route("tax", after(0))
	route("quote", after(120))
	route("label", after(20))
	route("rates", exchangeRates)
	route("suggestions", func() any { return errors.New("no model is loaded") })
	route("price", price)
	route("duplicates", findDuplicates)
	route("restock", restock)
	route("cancel", cancel)
	route("visit", countVisit)
	route("supplier", checkSupplier)
	route("front", func() any { return call("home") })
}
