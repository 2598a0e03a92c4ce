package printable_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/doorsill/doorsill/internal/printable"
)

func TestTerminalControlsShowAsText(t *testing.T) {
	const hostile = "é\x1b[2J\r\n\t\u009b\u202e\xff"
	assert.Equal(t, `é\x1b[2J\r\n\t\u009b\u202e\xff`, printable.Line(hostile))
	assert.Equal(t, `é\x1b[2J\r`+"\n\t"+`\u009b\u202e\xff`, printable.Block(hostile))
}

func TestEscapes(t *testing.T) {
	const text = "é\"\n\t\xff\u202e"
	assert.Equal(t, `é"\n\t\xff\u202e`, printable.Line(text))
	assert.Equal(t, "é\"\n\t"+`\xff\u202e`, printable.Block(text))
	for maxBytes, want := range map[int]string{1: "", 4: `é"`, 5: `é"\n`} {
		assert.Equal(t, want, printable.ShortLine(text, maxBytes))
	}
}
