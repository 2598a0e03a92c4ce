package savedrequest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/doorsill/doorsill/internal/savedrequest"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const head = "POST /in?x=1 HTTP/1.1\r\nX-Sig: a\r\n"
	for name, c := range map[string]struct{ file, body, note string }{
		"from the wire":        {file: head + "Content-Length: 4\r\n\r\n{}\r\n", body: "{}\r\n"},
		"LF, BOM and HTTP/2":   {file: "\uFEFF\npost https://a.example/in?x=1 HTTP/2\nx-sig:a \n\n{}", body: "{}"},
		"no length":            {file: head + "\r\n\n{}\xff\n", body: "\n{}\xff\n"},
		"no body":              {file: "POST /in?x=1\nX-Sig: a\n"},
		"an editor's line end": {file: head + "Content-Length: 2\r\n\r\n{}\n", body: "{}"},
		"chunks":               {file: head + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n", body: "{}"},
		"chunks joined":        {file: head + "Transfer-Encoding: chunked\r\n\r\n{}", body: "{}"},
		"grown":                {file: head + "Content-Length: 2\r\n\r\n{ }", body: "{ }", note: "has 3 bytes"},
		"cut short":            {file: head + "Content-Length: 9\r\n\r\n{", body: "{", note: "Content-Length is 9"},
	} {
		t.Run(name, func(t *testing.T) {
			saved, err := savedrequest.Parse([]byte(c.file))
			require.NoError(t, err)
			assert.Equal(t, "POST", saved.Method)
			assert.Equal(t, "/in?x=1", saved.URL.RequestURI())
			assert.Equal(t, "a", saved.Header.Get("X-Sig"))
			assert.Equal(t, c.body, string(saved.Body))
			assert.Contains(t, saved.Note, c.note)
			assert.Equal(t, c.note == "", saved.Note == "")
		})
	}
}

func TestWhatIsNoRequest(t *testing.T) {
	for file, problem := range map[string]string{
		"":                             "must begin with",
		`{"token":"hunter2"}`:          "must begin with",
		"\xff\xfeP\x00":                "UTF-16",
		"POST hunter2 HTTP/1.1\n\n":    "path is not valid",
		"POST / HTTP/1.1\n{hunter2}\n": "blank line",
	} {
		_, err := savedrequest.Parse([]byte(file))
		require.ErrorContains(t, err, problem)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
