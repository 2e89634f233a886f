package outbound

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/registry"
)

// itself is a store in which a secret's id is its text.
func itself(id home.SecretID) (home.Secret, error) { return home.NewSecret(string(id)), nil }

// proxyFor only asks which way a request would go.
func proxyFor(t *testing.T, network registry.Network, address string) string {
	t.Helper()
	transport, err := Transport(network, itself)
	require.NoError(t, err)
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy, err := transport.Proxy(&http.Request{URL: target})
	require.NoError(t, err)
	if proxy == nil {
		return "direct"
	}
	return proxy.Host
}

func TestTheRecordedProxyIsUsedButForLoopbackAndExceptions(t *testing.T) {
	network := registry.Network{HTTPProxy: "http://plain:1", HTTPSProxy: "http://me:pw@secure:2", NoProxy: ".corp.example, 10.0.0.0/8,one.example:8443"}
	for address, want := range map[string]string{
		"http://llm.example": "plain:1", "https://llm.example": "secure:2", "https://one.example": "secure:2", "http://localhost.example": "plain:1",
		"https://llm.corp.example": "direct", "http://10.1.2.3:8000": "direct", "https://one.example:8443": "direct",
		"http://localhost:1": "direct", "https://LOCALHOST.": "direct", "http://llm.localhost": "direct", "http://127.0.0.2": "direct", "http://[::1]:1": "direct",
	} {
		assert.Equal(t, want, proxyFor(t, network, address), address)
	}
}

func TestTheEnvironmentChoosesNoProxy(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://ambient:1")
	assert.Equal(t, "direct", proxyFor(t, registry.Network{}, "https://llm.example"))
}

func TestALostSecretIsAnErrorAndNotADirectConnection(t *testing.T) {
	_, err := Transport(registry.Network{HTTPSProxy: "demo.lost"}, home.At(t.TempDir()).ReadSecret)
	require.ErrorIs(t, err, home.ErrSecretLost)
}

func TestAProxyIsReadAsItWasMeant(t *testing.T) {
	for text, want := range map[string]string{
		" ": "", "proxy.example:3128\n": "http://proxy.example:3128", "socks5h://proxy.example": "socks5h://proxy.example",
		"http://me:p@ss@proxy.example/": "http://me:p%40ss@proxy.example/",
	} {
		got, err := ParseProxy(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"ftp://me:hush@proxy.example", "http://me:hush@", "http://me:hush#@proxy.example", "http://me:12/hush@proxy.example"} {
		_, err := ParseProxy(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestAPrivateCAIsTrustedInEveryFormThatItComesIn(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	der := server.Certificate().Raw
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	private := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("hush")}))
	for name, file := range map[string]string{
		"PEM": text, "DER": string(der), "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "marked": "\ufeff" + text,
		"indented": "  " + strings.ReplaceAll(text, "\n", "\n  "), "beside its key": private + "subject=CN\n" + strings.TrimSpace(text),
	} {
		got, err := ParseCA([]byte(file))
		require.NoError(t, err, name)
		assert.Equal(t, text, got, name)
	}
	for _, file := range []string{"", private, text[:100]} {
		_, err := ParseCA([]byte(file))
		require.ErrorContains(t, err, "no certificate")
	}

	reach := func(ca string) error {
		transport, err := Transport(registry.Network{CA: home.SecretID(ca)}, itself)
		require.NoError(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		require.NoError(t, err)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	require.ErrorContains(t, reach(""), "certificate")
	require.NoError(t, reach(text))
}
