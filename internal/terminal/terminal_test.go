package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/terminal"
)

func TestEscapesShowAsText(t *testing.T) {
	var out strings.Builder
	table := terminal.NewTable(&out, "ID", "TYPE")
	require.NoError(t, table.Row("a\tb\nc", "paid"))
	require.NoError(t, table.Flush())
	assert.Equal(t, "ID       TYPE\n"+`a\tb\nc  paid`+"\n", out.String())
}

func TestJSONIsPrintableAndMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		var out strings.Builder
		require.NoError(t, terminal.JSON(&out, text))

		line := strings.TrimSuffix(out.String(), "\n")
		assert.False(t, strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }))
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(line), &decoded))
		assert.Equal(t, text, decoded)
	})
}
