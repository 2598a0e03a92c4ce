package provider_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/doorsill/doorsill/pkg/provider"
)

// The package works alone, inside a handler of your own.
func Example() {
	stripe, err := provider.New(provider.Config{
		Settings: provider.Settings{Provider: "stripe"},
		Secrets:  []provider.Secret{{Value: "whsec_example"}},
	})
	if err != nil {
		log.Fatal(err)
	}

	handler := func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		delivery, err := stripe.Verify(r.Context(), provider.Request{Method: r.Method, URL: r.URL, Header: r.Header, Body: body}, time.Now())
		if refusal, refused := errors.AsType[*provider.Refusal](err); refused {
			fmt.Println("refused:", refusal.Reason)
			w.WriteHeader(http.StatusUnauthorized)
			return
		} else if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		for _, event := range delivery.Events {
			fmt.Println("store:", event.ID, event.Type) // once for each ID, before replying
		}
		if reply := delivery.Reply; reply != nil {
			w.Header().Set("Content-Type", reply.ContentType)
			for name, values := range reply.Header {
				w.Header()[name] = values
			}
			w.WriteHeader(reply.Status)
			_, _ = w.Write(reply.Body)
		}
	}

	signed, err := stripe.Sign(provider.Outgoing{ID: "evt_1", Type: "invoice.paid"}, time.Now())
	if err != nil {
		log.Fatal(err)
	}
	for _, body := range [][]byte{signed.Body, []byte(`{"id":"evt_forged"}`)} {
		request := httptest.NewRequest(signed.Method, "/stripe", bytes.NewReader(body))
		request.Header = signed.Header
		handler(httptest.NewRecorder(), request)
	}
	// Output:
	// store: evt_1 invoice.paid
	// refused: bad_signature
}

func ExampleScheme() {
	endpoint, err := provider.New(provider.Config{
		Settings: provider.Settings{Scheme: &provider.Scheme{Signing: provider.Signing{
			Signature: &provider.Signature{From: "header.X-Webhook-Signature", Prefix: "sha256="},
		}}},
		Secrets: []provider.Secret{{Value: "It's a Secret to Everybody"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	signed, err := endpoint.Sign(provider.Outgoing{Body: []byte("Hello, World!")}, time.Now())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(signed.Header.Get("X-Webhook-Signature"))
	// Output: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17
}

func ExampleEndpoint_Diagnose() {
	github, err := provider.New(provider.Config{
		Settings: provider.Settings{Provider: "github"},
		Secrets:  []provider.Secret{{Value: `"It's a Secret to Everybody"`}},
	})
	if err != nil {
		log.Fatal(err)
	}
	diagnosis := github.Diagnose(context.Background(), provider.Request{
		Header: http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}},
		Body:   []byte("Hello, World!"),
	}, time.Now(), nil)
	fmt.Println(diagnosis.Err)
	fmt.Println(diagnosis.Cause)
	// Output:
	// bad_signature: the signature matches no active secret
	// secrets[0] is in quotes, which count as part of it. Remove them.
}
