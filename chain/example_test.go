package chain_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/holdfast-audit/holdfast/chain"
)

func ExampleRead() {
	file, err := os.Open("../testdata/conformance/chains/drained/000.json")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()

	for segment, err := range chain.Read(file, chain.Options{Describe: true}) {
		if err != nil {
			fmt.Println("refused:", err)
			continue
		}
		for _, run := range segment.Runs {
			fmt.Println(run.ID, run.Agent, run.Count)
		}
	}
	// Output: run-1798871485105-1 loan-officer 37
}

func ExampleChecker() {
	text, err := os.ReadFile("../testdata/conformance/chains/drained/000.json")
	if err != nil {
		log.Fatal(err)
	}
	edited := bytes.Replace(text, []byte("mock-large"), []byte("mock-small"), 1)

	var checker chain.Checker
	for segment, err := range chain.Read(bytes.NewReader(edited), chain.Options{}) {
		checker.Add(segment, err)
	}
	result := checker.Result()
	fmt.Println(result.Valid, *result.BrokenAt)
	// Output: false 1
}
