// Whoami asks the API server who it is, with the config that a pod is given.
package main

import (
	"io"
	"log"
	"os"
	"strings"

	"k8s.io/client-go/rest"
)

func main() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		log.Fatal(err)
	}
	const reviews = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	response, err := client.Post(config.Host+reviews, "application/json", strings.NewReader("{}"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := io.Copy(os.Stdout, response.Body); err != nil {
		log.Fatal(err)
	}
}
