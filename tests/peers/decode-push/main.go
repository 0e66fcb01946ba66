// decode-push MESSAGE prints the protobuf on standard input as JSON. It uses the code that each
// protocol's owners generate, and fails on a field that their schema does not have.
package main

import (
	"io"
	"log"
	"os"

	pprof "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	push "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	otlp "go.opentelemetry.io/proto/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

var messages = map[string]proto.Message{
	"otlp":      &otlp.ExportProfilesServiceRequest{},
	"pprof":     &pprof.Profile{},
	"pyroscope": &push.PushRequest{},
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) != 2 || messages[os.Args[1]] == nil {
		log.Fatal("usage: decode-push otlp|pprof|pyroscope")
	}
	message := messages[os.Args[1]]
	input, err := io.ReadAll(os.Stdin)
	check(err)
	check(proto.Unmarshal(input, message))
	size := proto.Size(message)
	check(proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(input, message))
	if proto.Size(message) != size {
		log.Fatal("the message has fields that its schema lacks")
	}
	text, err := protojson.Marshal(message)
	check(err)
	_, err = os.Stdout.Write(text)
	check(err)
}
