package credential

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/journal/mask"
)

// Whatever is sent to a host that repeats it all, the value is in no address, in no body and in no answer.
func FuzzSwap(f *testing.F) {
	f.Add("Authorization", formatBasic("me", standIn), "q="+standIn, "application/json", `{"a":"`+standIn+`"}`)
	f.Add("X-Key", `Token t="`+standIn+`"`, "", batchType, batchRequest)
	f.Add("Cookie", "a="+standIn, "%zz;token=1", "multipart/form-data", "Content-Disposition: a; name=b\n")

	f.Fuzz(func(t *testing.T, name, value, query, kind, body string) {
		secret := mask.Keys(realToken)
		if secret.Holds(name + value + query + kind + body) {
			t.Skip()
		}

		host := &memoryHost{answer: func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Sent", r.Header.Get(name))
			user, password, _ := r.BasicAuth()
			fmt.Fprint(w, body, r.Header, user, password)
		}}
		request := newRequest(t, "POST", batchAddress, body, name, value, "Content-Type", kind)
		request.URL.RawQuery = query

		got := do(t, siteSwapper().Transport(siteTarget, host), request)
		require.False(t, secret.Holds(fmt.Sprint(got, host.sent.String())))
	})
}

// The answer to a batch of Git LFS is the one that is edited, and not only masked.
func FuzzNoBatchAnswerHasTheValue(f *testing.F) {
	f.Add(`{"objects":[{"actions":{"upload":{"href":"`+uploadHref+`","header":{"Authorization":"Bearer `, `"}}}}]}`)

	f.Fuzz(func(t *testing.T, before, after string) {
		host := &memoryHost{answer: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, before, realToken, after)
		}}
		request := newRequest(t, "POST", batchAddress, batchRequest,
			"Content-Type", batchType, "Authorization", "Bearer "+standIn)

		got := do(t, siteSwapper().Transport(siteTarget, host), request)
		require.NotContains(t, got.body, realToken)
	})
}
