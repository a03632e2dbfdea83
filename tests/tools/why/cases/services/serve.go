// What the Go services share: the server, and clients of those that the environment names.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

// route serves what a function returns. An error becomes a 503.
func route(path string, handler func() any) {
	http.HandleFunc("/app/"+path, func(reply http.ResponseWriter, request *http.Request) {
		io.Copy(io.Discard, request.Body)
		result := handler()
		if _, failed := result.(error); failed {
			reply.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(reply, result)
	})
}

func get(path string) (*http.Response, error) {
	return client.Get("http://127.0.0.1:" + os.Getenv("UPSTREAM") + "/app/" + path)
}

func call(path string) any {
	reply, err := get(path)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	io.Copy(io.Discard, reply.Body)
	return reply.StatusCode
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
