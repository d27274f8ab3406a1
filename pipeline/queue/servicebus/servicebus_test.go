package servicebus

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
)

// No Service Bus emulator runs here. These tests cover what needs no AMQP.

func TestBadSettingsAreRefused(t *testing.T) {
	t.Setenv("AZURE_SERVICEBUS_HOSTNAME", "")
	for secret, reason := range map[string]string{
		"":                        "set SERVICEBUS_CONNECTION_STRING",
		"SharedAccessKey=hunter2": "Endpoint",
	} {
		t.Setenv("SERVICEBUS_CONNECTION_STRING", secret)
		_, err := queue.OpenSender(t.Context(), "azuresb://audit", queue.Options{})
		require.ErrorIs(t, err, queue.ErrSettings)
		require.ErrorContains(t, err, reason)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

// describe returns what the driver makes of a management endpoint's reply.
func describe(t *testing.T, status int, reply string) (settings, error) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	}))
	defer server.Close()
	secret := "Endpoint=sb://" + strings.TrimPrefix(server.URL, "https://") + "/;SharedAccessKeyName=a;SharedAccessKey=b"
	api, err := admin.NewClientFromConnectionString(secret, &admin.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: server.Client()}})
	require.NoError(t, err)
	return (&client{admin: api, entity: "audit"}).usableSettings(t.Context())
}

func TestQueueSettings(t *testing.T) {
	entry := func(properties string) string {
		return `<entry xmlns="http://www.w3.org/2005/Atom"><title>audit</title><content type="application/xml">` +
			`<QueueDescription xmlns="http://schemas.microsoft.com/netservices/2010/10/servicebus/connect">` +
			properties + `</QueueDescription></content></entry>`
	}
	s, err := describe(t, http.StatusOK, entry(`<LockDuration>PT1M30S</LockDuration><MaxDeliveryCount>10</MaxDeliveryCount>`+
		`<DefaultMessageTimeToLive>P14D</DefaultMessageTimeToLive><AutoDeleteOnIdle>P10675199DT2H48M5.4775807S</AutoDeleteOnIdle>`))
	require.NoError(t, err)
	require.Equal(t, settings{known: true, lock: 90 * time.Second, expiry: 14 * 24 * time.Hour, deliveries: 10}, s)

	s, err = describe(t, http.StatusUnauthorized, `<Error><Code>401</Code><Detail>Manage claim is required</Detail></Error>`)
	require.NoError(t, err)
	require.False(t, s.known)

	for reason, reply := range map[string]string{
		"deleted after 5m": entry(`<AutoDeleteOnIdle>PT5M</AutoDeleteOnIdle>`),
		"sessions":         entry(`<RequiresSession>true</RequiresSession>`),
		"no queue has":     `<feed xmlns="http://www.w3.org/2005/Atom"><title type="text">Publicly Listed Services</title></feed>`,
	} {
		_, err := describe(t, http.StatusOK, reply)
		require.ErrorIs(t, err, queue.ErrSettings)
		require.ErrorContains(t, err, reason)
	}
}

func TestEveryFormOfBodyIsRead(t *testing.T) {
	data := [][]byte{[]byte(`{"a"`), []byte(`:1}`)}
	for _, body := range []azservicebus.AMQPAnnotatedMessageBody{
		{Data: data}, {Value: `{"a":1}`}, {Value: []byte(`{"a":1}`)}, {Value: map[string]any{"a": 1}},
	} {
		require.Equal(t, `{"a":1}`, string(takeBody(&message{RawAMQPMessage: &azservicebus.AMQPAnnotatedMessage{Body: body}})))
	}
	require.Equal(t, [][]byte{nil, nil}, data, "a held message keeps no body")
}
