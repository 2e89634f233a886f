package snapshot

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

// All stores share their encoders and decoders, each of which takes a megabyte. Neither kind can fail with these
// options.
var (
	encoders = sync.Pool{New: func() any {
		// Each object has its digest, so a frame needs no checksum.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(chunkSize))
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObject), zstd.WithDecoderConcurrency(1))
		return decoder
	}}
)

// compress appends the frame of an object.
func compress(object, to []byte) []byte {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	return encoder.EncodeAll(object, to)
}

// decompress appends the object of a frame.
func decompress(frame, to []byte) ([]byte, error) {
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	return decoder.DecodeAll(frame, to)
}
