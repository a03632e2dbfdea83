// As storefront.py, for Go; and a client, which sends on one thread and reads on another.
// Usage: web serve PORT, or web ask URL COUNT
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

func serve(port string) {
	log, _ := os.Create("log")
	go http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		began, status, last := time.Now(), 200, path.Base(request.URL.Path)
		io.Copy(io.Discard, request.Body)
		if strings.Contains(request.URL.Path, "/sleep/") {
			count, _ := strconv.Atoi(last)
			time.Sleep(time.Duration(count) * time.Millisecond)
		}
		if last == "missing" {
			status = 404
		}
		reply.WriteHeader(status)
		for i := 0; i < 20 && last == "stream"; i++ {
			reply.Write(make([]byte, 50000))
		}
		reply.Write([]byte("hello"))
		fmt.Fprintln(log, request.Method, request.URL.Path, status, "-", time.Since(began).Seconds())
	}))
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	<-stop
}

func ask(url string, count int) {
	const askers = 8
	var done sync.WaitGroup
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: askers}}
	for i := 0; i < askers; i++ {
		done.Add(1)
		go func() {
			defer done.Done()
			for j := 0; j < count/askers; j++ {
				reply, err := client.Get(url)
				if err != nil {
					panic(err)
				}
				io.Copy(io.Discard, reply.Body)
				reply.Body.Close()
			}
		}()
	}
	done.Wait()
}

func main() {
	if os.Args[1] == "serve" {
		serve(os.Args[2])
	} else {
		count, _ := strconv.Atoi(os.Args[3])
		ask(os.Args[2], count)
	}
}
