// Package chart holds only tests: of the chart, config/ and the Dockerfile, and of the binary as they run it.
package chart
