// Package nodeworker holds only the test of worker.js, the example of a worker
// in another language.
package nodeworker
