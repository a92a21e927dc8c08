package sqlserver

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"database/sql"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

func TestConnectionsAreEncryptedAndVerifiedByDefault(t *testing.T) {
	for options, verified := range map[string]bool{
		"":                                       true,
		"?database=erp":                          true,
		"?fedauth=ActiveDirectoryDefault":        true,
		"?Encrypt=strict":                        true,
		"?database=a&TrustServerCertificate=yes": false,
	} {
		address, _ := url.Parse("sqlserver://db.example.com" + options)
		config, err := msdsn.Parse(withDefaults(address).String())
		if err != nil {
			t.Fatal(err)
		}
		encrypted := config.Encryption == msdsn.EncryptionRequired || config.Encryption == msdsn.EncryptionStrict
		if !encrypted || config.TLSConfig.InsecureSkipVerify == verified {
			t.Errorf("with %q: encryption %v, skipping verification %v", options, config.Encryption, config.TLSConfig.InsecureSkipVerify)
		}
	}
}

// Making a connector signs in to nothing.
func TestEntraOptionsAreChecked(t *testing.T) {
	if _, err := New("sqlserver://client%40tenant:hunter2@db.example.com?database=erp&fedauth=ActiveDirectoryServicePrincipal"); err != nil {
		t.Error(err)
	}
	_, err := New("sqlserver://client:hunter2@db.example.com?database=erp&fedauth=Nonsense")
	if err == nil || !strings.Contains(err.Error(), "ActiveDirectory") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want the list of methods and no password", err)
	}
}

func TestOutlook(t *testing.T) {
	for number, want := range map[int32]conn.Outlook{
		1205: conn.Contended, 1222: conn.Contended, 40613: conn.Unavailable, 49920: conn.Unavailable, 547: conn.Lasting, 2627: conn.Lasting, 18456: conn.Lasting,
	} {
		// The last message of a failure is often only "the statement has been terminated".
		err := fmt.Errorf("move: %w", mssql.Error{Number: 3621, All: []mssql.Error{{Number: number}}})
		if got := new(Engine).Outlook(err); got != want {
			t.Errorf("error %d: got %v", number, got)
		}
	}
}

func TestTypesWithoutACounterpartAreRefused(t *testing.T) {
	for _, shape := range []conn.Shape{{}, {Kind: conn.KindDecimal}, {Kind: conn.KindDecimal, Size: 39}, {Kind: conn.KindDecimal, Size: 2, Scale: 5}} {
		if declared := new(Engine).Declare(shape, false); declared != "" {
			t.Errorf("%+v became %s", shape, declared)
		}
	}
	if variant := new(Engine).Column(strings.Split("v|sql_variant|8016|0|0||1|0|0|0||1|1", "|")); variant.Portable != "" {
		t.Errorf("sql_variant is carried as %s", variant.Portable)
	}
}

func FuzzTextSurvivesTheRowFormat(f *testing.F) {
	for _, seed := range []string{"", `\N`, "a\tb\r\n\\t\b\f\v", "😀 \uFFFD\uFFFC", `\\N`} {
		f.Add(seed)
	}
	columns := slices.Repeat([]conn.Column{{Shape: conn.Shape{Kind: conn.KindText}}}, 2)
	f.Fuzz(func(t *testing.T, text string) {
		selected := strings.ReplaceAll(text, replacement, trueSign)
		line, err := new(Engine).encode(columns, []sql.NullString{{String: selected, Valid: true}, {}})
		if err != nil || strings.Count(line, "\n") != 1 {
			t.Fatalf("%q became %q, %v", text, line, err)
		}
		if values, err := decode(columns, strings.TrimSuffix(line, "\n")); err != nil || values[0] != text || values[1] != nil {
			t.Fatalf("%q came back as %q, %v", text, values, err)
		}
	})
}

func TestHalfASurrogatePairIsRefused(t *testing.T) {
	_, err := new(Engine).encode([]conn.Column{{Name: "note"}}, []sql.NullString{{String: "cut \uFFFD", Valid: true}})
	if err == nil || !strings.Contains(err.Error(), "not valid Unicode") {
		t.Errorf("got %v", err)
	}
}

func TestAddressWithoutADatabaseIsRefused(t *testing.T) {
	for _, address := range []string{"sqlserver://u:hunter2@127.0.0.1", "sqlserver://u:hunter2@127.0.0.1/erp", "sqlserver://u:hunter2@127.0.0.1?database="} {
		if _, err := New(address); err == nil || !strings.Contains(err.Error(), "?database=NAME") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", address, err)
		}
	}
	if _, err := New("sqlserver://127.0.0.1/instance?Database=erp"); err != nil {
		t.Error(err)
	}
}

func TestUnpaddedColumnIsCopiedAsOneOfVaryingLength(t *testing.T) {
	for row, want := range map[string]string{
		"c|char|5|0|0||1|0|0|0||1|0": "varchar(5)", "c|binary|5|0|0||1|0|0|0||1|0": "varbinary(5)",
		"c|char|5|0|0||0|0|0|0||1|0": "char(5)", "c|char|5|0|0||1|0|0|0||1|1": "char(5)",
	} {
		if got := new(Engine).Column(strings.Split(row, "|")).Type; got != want {
			t.Errorf("%s: got %s, want %s", row, got, want)
		}
	}
}

// A default install has such a certificate.
func TestCertificateWithANegativeSerialIsReadAndItsRefusalSaysHowToGoOn(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(0x7abcdef1), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(bytes.Replace(der, []byte{2, 4, 0x7a, 0xbc}, []byte{2, 4, 0xfa, 0xbc}, 1))
	if err != nil || certificate.SerialNumber.Sign() >= 0 {
		t.Fatalf("got %v, want a certificate with a negative serial", err)
	}
	_, refusal := certificate.Verify(x509.VerifyOptions{Roots: x509.NewCertPool()})
	if got := advice(refusal, ""); !strings.Contains(got, "certificate=FILE") || !strings.Contains(got, "TrustServerCertificate=true") {
		t.Errorf("%v got the advice %q", refusal, got)
	}
}

func TestOnlyKnownMessagesAreTrustedNotToQuoteARow(t *testing.T) {
	mayQuote := new(Engine).Dialect().MayQuoteRow
	for want, err := range map[string]mssql.Error{
		"":            {Number: 547},
		"error 245":   {Number: 245},
		"error 50000": {Number: 3609, All: []mssql.Error{{Number: 50000}, {Number: 3609}}},
	} {
		if got := mayQuote(err); got != want {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}
