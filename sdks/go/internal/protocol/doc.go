// Package protocol is generated from proto/host.proto.
package protocol

//go:generate go -C ../../tools run ./generate ../../../proto/host.proto ../internal/protocol
