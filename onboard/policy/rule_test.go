package policy

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARuleIsReadAsItWasMeant(t *testing.T) {
	for text, want := range map[string]string{
		" Example.COM.\r\n": "example.com", "example.com:0443": "example.com:443", "example.com/docs": "example.com", "\ufeff'a_b.example'": "a_b.example",
		"https://me:pw@Example.com/a,b.example?c=d": "example.com", "http://example.com:8080/": "example.com:8080", "https://me:a,b.c@example.com": "example.com",
		"http://localhost/": "localhost:80", "https://wiki": "wiki:443", "https://npm": "npm:443", "git+ssh://git@example.com/r.git": "example.com:22",
		"Bücher.example": "xn--bcher-kva.example", "*.BÜCHER。example": "*.xn--bcher-kva.example",
		"[0:0::1]:80": "[::1]:80", "2606:4700::1": "[2606:4700::1]", "[2606:4700::1]": "[2606:4700::1]", "8.8.8.8": "8.8.8.8",
		".example.com": "*.example.com", "https://*.example.com/": "*.example.com", "*.github.io": "*.github.io", "*": "*", "*:22": "*:22",
		"PyPI, npm,,npm b.example": "b.example npm pypi", "https://a.example/,b.example": "a.example b.example", "https://a.example/x,https://b.example/y": "a.example b.example",
	} {
		rules, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, "["+want+"]", fmt.Sprint(rules), text)
	}
}

func TestABadRuleIsRefusedWithItsCause(t *testing.T) {
	var many []string
	for i := range MaxRules + 1 {
		many = append(many, fmt.Sprintf("h%d.example", i))
	}
	for text, want := range map[string]string{
		"nmp": "did you mean npm", "pip": "did you mean pypi", "hugginface": "did you mean huggingface", "intranet": "intranet:443", " , ": "name a rule",
		"localhost": "localhost:8080", "10.0.0.1": "needs its port", "::1": "[::1]:8080", "10.0.0.0/8": "not a range", "ftp://example.com": "name its port",
		"*.com": "as open as", "*.co.uk": "as open as", "api*.example.com": "whole first label", "a.*.example": "whole first label", "*.1.2.3.4": "not an address",
		"a.example:0": "1 to 65535", "a.example:65536": "1 to 65535", "a.example:": "1 to 65535", "a:b:c": "brackets", "https://me:hush@a..b/?key=hush": "not a host",
		"-f.example": "not a host", "a;b.example": "not a host", "a\x1b.example": "not a host", "[fe80::1%eth0]:80": "not a host", "http://": "not a host",
		strings.Repeat("a.", 127) + "b": "253", strings.Repeat("a", 64) + ".example": "not a host", strings.Join(many, ","): "limit of 1000",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestAnAddressHasOnlyItsUsualSpelling(t *testing.T) {
	for _, host := range []string{"2130706433", "0x7f000001", "0177.0.0.1", "127.1", "127.0.0.0x1", "0", "1.2.3.256", "１２７.1"} {
		_, err := ParseTarget(host, "80")
		require.ErrorContains(t, err, "four numbers", host)
	}
	target, err := ParseTarget("１２７。0。0。1。", "80")
	require.NoError(t, err)
	assert.Equal(t, Target{"127.0.0.1", 80}, target)
}

func TestTheNarrowestRuleMatches(t *testing.T) {
	set := NewSet([]Rule{"a.example", "a.example:443", "*.b.example", "*.c.example:8443", "github", "*:22", "[2606:4700::1]"})
	for target, want := range map[Target]Rule{
		{"a.example", 80}: "a.example", {"a.example", 443}: "a.example:443", {"a.example", 8080}: "", {"x.a.example", 80}: "", {"xa.example", 80}: "",
		{"x.y.b.example", 443}: "*.b.example", {"b.example", 443}: "", {"xb.example", 443}: "", {"x.b.example.org", 443}: "",
		{"x.c.example", 8443}: "*.c.example:8443", {"x.c.example", 443}: "", {"raw.githubusercontent.com", 443}: "github", {"github", 443}: "",
		{"8.8.8.8", 22}: "*:22", {"2606:4700::1", 443}: "[2606:4700::1]",
	} {
		assert.Equal(t, want, set.Match(target), target)
		assert.Equal(t, want == "a.example:443", set.Allows(target, true), target)
	}
}

func TestEachHostOfAPresetIsARuleInItsOneSpelling(t *testing.T) {
	require.Equal(t, []string{"cargo", "github", "go", "huggingface", "npm", "pypi"}, PresetNames())
	for _, name := range PresetNames() {
		for _, host := range Rule(name).Hosts() {
			rules, err := Parse(host)
			require.NoError(t, err)
			assert.Equal(t, []Rule{Rule(host)}, rules)
			assert.NotContains(t, host, ":", "which would make it an exact rule")
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"npm", "go.", "https://a.example:1/x", "*.ü.example", "[::ffff:1.2.3.4]:80", "::1", "*:80", "wiki"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, _ := Parse(text)
		// What is offered for a denial is a rule, and allows just what was denied.
		if target, err := ParseTarget(text, "443"); err == nil {
			rules = append(rules, target.Rule())
			require.Nil(t, target.Rule().Hosts())
			require.True(t, NewSet([]Rule{target.Rule()}).Allows(target, target.Private()))
		}
		for _, rule := range rules {
			again, err := Parse(string(rule))
			require.NoError(t, err)
			require.Equal(t, []Rule{rule}, again)
		}
	})
}

func TestEveryAddressHasItsClass(t *testing.T) {
	for want, addresses := range map[Class]string{
		Public:      "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 169.255.0.0 223.255.255.255 2606:4700::1 2001:4860::1",
		Loopback:    "127.0.0.1 127.255.255.254 ::1",
		Private:     "10.0.0.0 172.16.0.1 172.31.255.255 192.168.1.1 fc00::1 fd00:ec2::254 fec0::1",
		LinkLocal:   "169.254.169.254 fe80::1 fe80::1%eth0",
		Shared:      "100.64.0.0 100.127.255.255",
		Unspecified: "0.0.0.0 0.1.2.3 ::",
		Multicast:   "224.0.0.1 239.255.255.255 ff02::1",
		Embedded:    "::ffff:127.0.0.1 ::ffff:8.8.8.8 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001:0:a00:1::",
		Reserved:    "192.0.0.192 192.0.2.1 198.19.0.1 240.0.0.1 255.255.255.255 168.63.129.16 2001:db8::1 100::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, ClassOf(netip.MustParseAddr(address)), address)
		}
	}
	assert.Equal(t, Reserved, ClassOf(netip.Addr{}))
}

func TestOnlyATwinOfAnotherAnswerIsDropped(t *testing.T) {
	twin, own, other := netip.MustParseAddr("64:ff9b::8.8.8.8"), netip.MustParseAddr("8.8.8.8"), netip.MustParseAddr("64:ff9b::10.0.0.1")
	assert.Equal(t, []netip.Addr{own, other}, WithoutTwins([]netip.Addr{twin, own, other}))
}
