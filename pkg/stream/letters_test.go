package stream_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/broker/brokertest"
	"github.com/doorsill/doorsill/pkg/event"
	"github.com/doorsill/doorsill/pkg/stream"
)

// The value is from `printf stripe:evt_1 | sha256sum`. Stored claims depend on it.
func TestClaimKeyIsFixed(t *testing.T) {
	assert.Equal(t, "billing.086cb4b9c326916d9ad59cdb4bb87d10", stream.ClaimKey("billing", "stripe:evt_1"))
}

func TestLettersCarryOnlyTheEvent(t *testing.T) {
	b := brokertest.New(t, stream.Config{})
	original := brokertest.Event("shop", "order.paid", "1", "\xff\x00").Message()
	for _, name := range []string{"Nats-Batch-Id", "Nats-Rollup", "Status", "Doorsill-(odd)", stream.HeaderForce} {
		original.Header.Set(name, "true")
	}
	original.Header.Set("Doorsill-Http-Huge", strings.Repeat("x", 60<<10))
	key := stream.ClaimKey("billing", "shop:1")

	letter := stream.DeadLetter{Copy: stream.Copy{Key: key, Seq: 7, Header: original.Header, Body: original.Data}, Attempts: 3, Error: "a\r\nNats-Rollup: all\x00"}
	for range 2 {
		_, err := b.JS.PublishMsg(t.Context(), letter.Message())
		require.NoError(t, err)
	}
	stored := b.Messages(stream.Dead)
	require.Len(t, stored, 1, "the second letter replaces the first")
	assert.EqualValues(t, 2, stored[0].Sequence)

	read := stream.ParseDeadLetter(&nats.Msg{Subject: stored[0].Subject, Header: stored[0].Header, Data: stored[0].Data})
	assert.Equal(t, `a\r\nNats-Rollup: all\x00`, read.Error)
	assert.Equal(t, 3, read.Attempts)
	assert.Equal(t, "billing", read.Consumer())

	again := stream.ParseRedelivery(stream.Redelivery{Copy: read.Copy, Generation: 99}.Message())
	assert.Equal(t, stream.Redelivery{Generation: 99, Copy: stream.Copy{Key: key, Seq: 7, Body: []byte("\xff\x00"), Header: nats.Header{
		nats.MsgIdHdr: {key + ":99"}, stream.HeaderSeq: {"7"}, stream.HeaderGeneration: {"99"},
		event.HeaderSource: {"shop"}, event.HeaderProvider: {"generic"}, event.HeaderID: {"1"}, event.HeaderType: {"order.paid"},
		event.HeaderSigned: {"body"}, event.HeaderContentType: {"application/json"},
		event.HeaderReceivedAt: original.Header[event.HeaderReceivedAt],
	}}}, again)
}

func TestWorkerCannotEraseClaims(t *testing.T) {
	b := brokertest.New(t, stream.Config{})
	_, err := b.JS.Publish(t.Context(), stream.BucketSubject(stream.ClaimBucket, "a.1"), []byte(`{"state":"done"}`))
	require.NoError(t, err)

	reply, err := b.Worker().RequestMsgWithContext(t.Context(), &nats.Msg{
		Subject: stream.BucketSubject(stream.ClaimBucket, "a.2"), Header: nats.Header{"Nats-Rollup": {"all"}},
	})
	require.NoError(t, err)
	assert.Contains(t, string(reply.Data), "rollup not permitted")
}

func FuzzErrorText(f *testing.F) {
	for _, seed := range []string{"", " a\x00b\n", "\x1b[2J\xff é\u202e", `"\`, strings.Repeat("é \x00", 2000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := stream.ErrorText(text)
		assert.LessOrEqual(t, len(line), 2<<10)
		assert.True(t, utf8.ValidString(line))
		assert.False(t, strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }))
		assert.Equal(t, line, stream.ErrorText(line))
	})
}

func FuzzParseClaim(f *testing.F) {
	for _, seed := range []string{"", "null", `{"state":"done","attempts":1}`, `{"state":"done","attempts":"x"}`, `{"attempts":-1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		claim := stream.ParseClaim(value)
		assert.GreaterOrEqual(t, min(claim.Attempts, claim.Crashes), 0)
		assert.Equal(t, claim, stream.ParseClaim(claim.Encode()))
	})
}

func TestFilterAgreesWithTheBroker(t *testing.T) {
	tokens := func(choices ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(choices), 1, 3), func(t []string) string { return strings.Join(t, ".") })
	}
	pattern := rapid.Custom(func(t *rapid.T) string {
		return tokens("a", "b", "*").Draw(t, "head") + rapid.SampledFrom([]string{"", ".>"}).Draw(t, "tail")
	})
	rapid.Check(t, func(t *rapid.T) {
		filter := stream.Filter(rapid.SliceOfN(pattern, 1, 5).Draw(t, "filter"))
		subject := tokens("a", "b", "c").Draw(t, "subject")
		want := false
		for _, p := range filter {
			want = want || server.SubjectMatchesFilter(subject, p)
		}
		minimal := filter.Minimal()
		assert.Equal(t, want, filter.Covers(subject))
		assert.Equal(t, want, minimal.Covers(subject))
		for i, narrow := range minimal {
			for k, wide := range minimal {
				assert.False(t, i != k && server.SubjectMatchesFilter(narrow, wide), "the broker refuses %s beside %s", narrow, wide)
			}
		}
	})
}
