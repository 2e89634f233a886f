package parameter

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestAFormIsStillReadAfterALongName(t *testing.T) {
	long := strings.Repeat("x", 4*maxName)
	for _, start := range []string{long + "&", long + "=1&"} {
		request := &http.Request{Method: http.MethodPost, Body: io.NopCloser(strings.NewReader(start + "Wanted=1"))}
		found := errors.New("found")
		GuardBody(request, func(name string) error { return map[string]error{"wanted": found}[name] })
		_, err := io.ReadAll(request.Body)
		require.ErrorIs(t, err, found)
	}
}

// The scanner finds the names that a JSON decoder finds.
func FuzzJSONNames(f *testing.F) {
	f.Add(`{"a":"}\\","b\u005f":[{"c":1}], "d" : {"e":"\":"}}`)

	f.Fuzz(func(t *testing.T, text string) {
		var object map[string]json.RawMessage
		if len(text) > maxName || json.Unmarshal([]byte(text), &object) != nil {
			t.Skip()
		}
		delete(object, "")

		var scanner jsonNames
		var found []string
		for _, b := range []byte(text) {
			if stops := scanner.stops(); stops != "" && strings.IndexByte(stops, b) < 0 {
				continue
			}
			if name := scanner.next(b); name != "" {
				found = append(found, name)
			}
		}
		slices.Sort(found)
		require.Equal(t, strings.Join(slices.Sorted(maps.Keys(object)), "\n"), strings.Join(slices.Compact(found), "\n"))
	})
}

// No field that a client writes before a watched one hides it, in either kind of form.
func FuzzFormNames(f *testing.F) {
	f.Add("a&b=", "c\r\nContent-Disposition: ", false)
	f.Add(`a"; name="b`, "c\r\nContent-Disposition: ", true)

	f.Fuzz(func(t *testing.T, name, value string, isMultipart bool) {
		body := bytes.NewBufferString(url.Values{name: {value}}.Encode() + "&Wanted=1")
		kind := "application/x-www-form-urlencoded"
		if isMultipart {
			body.Reset()
			form := multipart.NewWriter(body)
			require.NoError(t, errors.Join(form.WriteField(name, value), form.WriteField("Wanted", "1"), form.Close()))
			kind = form.FormDataContentType()
		}

		request := &http.Request{Header: http.Header{"Content-Type": {kind}}, Body: io.NopCloser(iotest.HalfReader(body))}
		found := errors.New("found")
		GuardBody(request, func(name string) error { return map[string]error{"wanted": found}[name] })
		_, err := io.ReadAll(request.Body)
		require.ErrorIs(t, err, found)
	})
}
