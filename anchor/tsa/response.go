package tsa

import (
	encasn1 "encoding/asn1"
	"errors"
	"fmt"

	"github.com/digitorus/timestamp"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/holdfast-audit/holdfast/internal/cms"
)

// unwrap returns the token in a TimeStampResp, or its input if that is a bare
// token.
func unwrap(input cryptobyte.String) ([]byte, error) {
	if len(input) > MaxTokenSize {
		return nil, fmt.Errorf("the token is larger than %d KiB", MaxTokenSize>>10)
	}
	outer, err := cms.Read(&input, asn1.SEQUENCE)
	if err != nil {
		return nil, fmt.Errorf("not an RFC 3161 token or response in binary form: %w", err)
	}
	if !input.Empty() {
		return nil, errors.New("malformed token: trailing data")
	}
	if !outer.Body.PeekASN1Tag(asn1.SEQUENCE) {
		return outer.Raw, nil
	}
	info, err := cms.Read(&outer.Body, asn1.SEQUENCE)
	var status timestamp.Status
	if err != nil || !info.Body.ReadASN1Integer((*int)(&status)) {
		return nil, errors.New("malformed response: its status cannot be read")
	}
	if status != timestamp.Granted && status != timestamp.GrantedWithMods {
		return nil, fmt.Errorf("the authority gave no token: %v%s", status, failureReasons(info.Body))
	}
	if outer.Body.Empty() {
		return nil, errors.New("malformed response: it is granted but holds no token")
	}
	return outer.Body, nil
}

// failureReasons words what follows the status in a PKIStatusInfo.
func failureReasons(info cryptobyte.String) (reasons string) {
	var texts, text cryptobyte.String
	if info.ReadOptionalASN1(&texts, nil, asn1.SEQUENCE) && texts.ReadASN1(&text, asn1.UTF8String) {
		reasons = fmt.Sprintf(": %.200q", string(text))
	}
	var failures encasn1.BitString
	if info.ReadASN1BitString(&failures) {
		for bit := range timestamp.SystemFailure + 1 {
			if failures.At(int(bit)) == 1 {
				reasons += ": " + bit.String()
			}
		}
	}
	return reasons
}

// wrap returns a TimeStampResp that grants token. No signature covers the
// status, and cosign refuses every one but plain "granted".
func wrap(token []byte) ([]byte, error) {
	var b cryptobyte.Builder
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) { b.AddASN1Int64(int64(timestamp.Granted)) })
		b.AddBytes(token)
	})
	return b.Bytes()
}
