package broker

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAComplaintThatRepeatsIsAFault(t *testing.T) {
	passing := []string{"failed to be ready for connections after 1ms: ", "stream could not be recovered", ""}
	assert.NoError(t, lastingFault(func() (text string) {
		text, passing = passing[0], passing[1:]
		return text
	}))
	assert.ErrorContains(t, lastingFault(func() string { return "write error" }), "unhealthy: write error")
}
