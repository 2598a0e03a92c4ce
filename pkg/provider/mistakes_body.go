package provider

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf16"
)

const (
	gzipMagic = "\x1f\x8b"
	// maxInflated bounds what is decompressed for a trial.
	maxInflated = 64 << 20

	passRawBytes = " Whatever is in front of Doorsill, or saved the request, must pass the bytes on unchanged."
	decompressed = "The body was decompressed on the way, and the signature is of the compressed bytes." + passRawBytes
)

// tryBodies undoes the changes that proxies, frameworks and editors make.
func tryBodies(t trial, try tryFunc) {
	body := string(t.request.Body)
	tryAs := func(cause, original string) {
		if original != body {
			t.request.Body = []byte(original)
			try(cause, t)
		}
	}
	unix := strings.ReplaceAll(body, "\r\n", "\n")
	for _, text := range []string{body, unix, strings.ReplaceAll(unix, "\n", "\r\n")} {
		trimmed := strings.TrimRight(text, " \t\r\n")
		for _, original := range []string{text, trimmed, trimmed + "\n", trimmed + "\r\n"} {
			if strings.TrimSpace(text) == strings.TrimSpace(body) {
				tryAs("A final line end or white space was added to the body, or removed."+passRawBytes, original)
			} else {
				tryAs("The body's line ends were changed between LF and CRLF."+passRawBytes, original)
			}
		}
	}
	tryAs("A byte order mark was added to the body, or removed."+passRawBytes, togglePrefix(body, byteOrderMark))
	for _, original := range reserializations(body) {
		tryAs("The JSON was parsed and re-serialised on the way."+passRawBytes, original)
	}
	if strings.HasPrefix(body, gzipMagic) {
		tryAs("The body is compressed, and the signature is of the plain bytes. Turn compression off at the sender or proxy.", inflate(body))
		return
	}
	for _, level := range []int{gzip.DefaultCompression, gzip.BestSpeed, gzip.BestCompression} {
		tryAs(decompressed, deflate(body, level))
	}
}

// transitCause looks for signs of a change that no trial can undo: compressors
// differ, so compressed bytes can seldom be made again.
func transitCause(r Request, reason Reason) string {
	if reason == ErrBadSignature && normalize(r.Header.Get("Content-Encoding")) == "gzip" && !bytes.HasPrefix(r.Body, []byte(gzipMagic)) {
		return "Content-Encoding says gzip, but the body is plain. " + decompressed
	}
	return ""
}

var (
	// jsonSeparator matches strings too, so that what is inside them is skipped.
	jsonSeparator = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[,:]`)
	nonASCII      = regexp.MustCompile(`[^\x00-\x7f]`)
	unicodeEscape = regexp.MustCompile(`\\\\|(?:\\u[0-9a-fA-F]{4})+`)
)

// reserializations writes JSON in the styles of the common encoders.
func reserializations(body string) []string {
	if !json.Valid([]byte(body)) {
		return nil
	}
	var all []string
	compact := minify(body)
	var htmlSafe bytes.Buffer
	json.HTMLEscape(&htmlSafe, []byte(compact))
	plain := unescapeUnicode(strings.ReplaceAll(compact, `\/`, "/"))
	ascii := escapeUnicode(plain)
	for _, text := range []string{compact, plain, ascii, strings.ReplaceAll(ascii, "/", `\/`), htmlSafe.String()} {
		spaced := jsonSeparator.ReplaceAllStringFunc(text, func(token string) string {
			if len(token) == 1 {
				return token + " "
			}
			return token
		})
		all = append(all, text, text+"\n", spaced)
		for _, indent := range []string{"  ", "    ", "\t"} {
			var indented bytes.Buffer
			if json.Indent(&indented, []byte(text), "", indent) == nil {
				all = append(all, indented.String(), indented.String()+"\n")
			}
		}
	}
	return all
}

func escapeUnicode(text string) string {
	return nonASCII.ReplaceAllStringFunc(text, func(char string) string {
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(char)) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return escaped.String()
	})
}

func unescapeUnicode(text string) string {
	return unicodeEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var chars string
		if json.Unmarshal([]byte(`"`+escape+`"`), &chars) != nil || strings.ContainsFunc(chars, func(r rune) bool {
			return r < ' ' || r == '"' || r == '\\'
		}) {
			return escape
		}
		return chars
	})
}

// inflate returns the body itself if it is not whole gzip data.
func inflate(body string) string {
	reader, err := gzip.NewReader(strings.NewReader(body))
	if err != nil {
		return body
	}
	plain, err := io.ReadAll(io.LimitReader(reader, maxInflated))
	if err != nil {
		return body
	}
	return string(plain)
}

func deflate(body string, level int) string {
	var compressed strings.Builder
	writer := must(gzip.NewWriterLevel(&compressed, level))
	// Writes to a strings.Builder cannot fail.
	_, _ = io.WriteString(writer, body)
	_ = writer.Close()
	return compressed.String()
}
