package gcppubsub_test

import (
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-audit/holdfast/internal/testserver/queuetest"
	"github.com/holdfast-audit/holdfast/internal/testserver/queuetest/pubsubtest"
	"github.com/holdfast-audit/holdfast/pipeline/queue"
)

func TestMain(m *testing.M) { queuetest.Main(m) }

func TestSuite(t *testing.T) { queuetest.Run(t, pubsubtest.Start(t).Server) }

func TestSettings(t *testing.T) {
	s := pubsubtest.Start(t)
	queuetest.RefusedByAll(t, "gcppubsub://projects/test/subscriptions/missing", "does not exist")
	queuetest.RefusedByAll(t, s.Subscribe(t, &pb.Subscription{Filter: `attributes.a = "b"`}), "filter")

	_, err := s.API.CreateTopic(t.Context(), &pb.Topic{Name: "projects/test/topics/alone"})
	require.NoError(t, err)
	_, err = queue.OpenSender(t.Context(), "gcppubsub://test/alone", queue.Options{})
	require.ErrorIs(t, err, queue.ErrSettings)
	require.ErrorContains(t, err, "has no subscription")

	url := s.Subscribe(t, &pb.Subscription{
		DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: "projects/test/topics/alone", MaxDeliveryAttempts: 7},
	})
	report, err := queue.Inspect(t.Context(), url, queue.Options{})
	require.NoError(t, err)
	require.Equal(t, "to projects/test/topics/alone after 7 deliveries", report.DeadLetter)
	require.GreaterOrEqual(t, report.Expiry, 7*24*time.Hour)

	short := strings.Replace(url, "projects/test/subscriptions", "test", 1)
	require.NoError(t, queuetest.Sender(t, short, queue.Options{}).Send(t.Context(), queuetest.Body([]byte("a"))))
	require.Equal(t, "a", string(queuetest.Read(t, queuetest.Await(t, queuetest.Receiver(t, short, queue.Options{})))))
}
