package outbound

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
)

// ParseCA returns the certificates of a PEM or DER file as PEM, and nothing else
// of it: such a file may have a private key too.
func ParseCA(file []byte) (string, error) {
	certificates, _ := x509.ParseCertificates(file)
	// Trimming each line lets in a certificate that was pasted with an indent, or
	// that has a byte order mark before it, which would drop it from a bundle unseen.
	var trimmed []byte
	for line := range bytes.Lines(file) {
		trimmed = append(append(trimmed, bytes.Trim(line, " \t\r\n\uFEFF")...), '\n')
	}
	for block, rest := pem.Decode(trimmed); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	if len(certificates) == 0 {
		return "", errors.New("it holds no certificate, in PEM or DER form")
	}
	var text []byte
	for _, certificate := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return string(text), nil
}
