// Package bench holds the benchmarks behind docs/performance.md. Each measures
// Simmer and its peer in one run, and fails only if a result is wrong. Run `make bench`.
package bench
