import json

import pytest

from coordinator.model.masking import USUAL_NAMES, MaskedLines, Masker, SensitiveNames, redact

redact_printed = USUAL_NAMES.redact_printed

VALUES = [
    {"user": "bob", "password": 'it\'s "quoted"\\', "after": "shown"},
    {"API_Key": "abc", "nested": [{"db-password": "x"}, {"port": 5}]},
    {"credentials": {"user": "bob", "keys": ["a]", "b}"], "port": 5}, "after": "shown"},
    {"tokens": [], "token": None, "max_tokens": 12, "after": "shown"},
    {"note": "a password: it is not one", "passage": "shown"},
]


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("write", [repr, json.dumps, lambda value: json.dumps(value, separators=(",", ":"))])
def test_a_printed_value_loses_what_the_value_itself_would(value, write):
    assert redact_printed(f"was: {write(value)} 'end'".encode()).decode() == f"was: {write(redact(value))} 'end'"


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("Login(user='bob', password='hunter2')", "Login(user='bob', password='***')"),
        ("secret=Vault(path='a') user='bob'", "secret=Vault(path='***') user='bob'"),
        ("tokens=['cut short\n'next line'", "tokens=['cut short\n'next line'"),
    ],
)
def test_objects_are_masked_by_their_fields_and_masking_ends_with_the_line(line, shown):
    assert redact_printed(line.encode()).decode() == shown


def test_a_printed_secret_is_masked_though_it_arrives_in_two_chunks():
    lines = MaskedLines(Masker())
    assert lines.feed(b"{'password': 'hun") + lines.feed(b"ter2'}") + lines.finish() == b"{'password': '***'}\n"


def test_masked_json_is_still_json_and_is_untouched_if_it_holds_no_secret():
    masker = Masker()
    masker.add_json("login", b'{"user": "robert", "password": "12345"}')
    shown = masker.mask_json("", b'{"12345": [12345, "pin 12345", "robert"], "token": "x"}')
    assert json.loads(shown) == {"***": ["***", "pin ***", "robert"], "token": "***"}
    assert masker.mask_json("api_key", b'"x"') == b'"***"'
    plain = b"[1.50, 9007199254740993]"
    assert masker.mask_json("", plain) is plain


def test_a_project_adds_its_own_names_and_some_words_count_only_at_the_end():
    names = SensitiveNames(" pin , Card-Number,,(")
    secret = ["vault_pin", "cardNumber", "datadog_app_key", "extra__kubernetes__kube_config", "sslCertificate", "oauth"]
    assert [name for name in [*secret, "certificate_id", "oauth_url", "card"] if names.is_sensitive(name)] == secret
    assert not USUAL_NAMES.is_sensitive("vault_pin")
    masker = Masker(names)
    masker.add_named("", {"pin": "4711x", "use_oauth": "True"})
    printed = b"4711x True {'card_number': '1', 'keytab': 'k', 'oauth_url': 'u'}"
    assert masker.mask_printed(printed) == b"*** True {'card_number': '***', 'keytab': '***', 'oauth_url': 'u'}"


@pytest.mark.parametrize("secret", ['say "hi"\\', "two\nlines", "pässwörd", "a+b c%41"])
def test_a_secret_is_learnt_again_from_its_place_in_json(secret):
    first, later = Masker(), Masker()
    first.add(secret)
    stored = json.dumps({"url": f"db://{secret}@host"}).encode()
    for offset, length in first.find(stored):
        later.add_found(stored[offset : offset + length])
    assert later.mask(f"<{secret}>") == first.mask(f"<{secret}>") != f"<{secret}>"


@pytest.mark.parametrize(
    "command",
    [
        "PGPASSWORD=hunter2 psql",
        "tool --password hunter2 --verbose",
        "docker run --env API_KEY='hunter2' image",
        "psql postgres://ada:hunter2@db/shop",
        "curl -H 'Authorization: Bearer hunter2' 'https://example.org/?a=1&token=hunter2&b=2'",
    ],
)
def test_a_secret_that_is_written_into_a_command_is_hidden(command):
    assert USUAL_NAMES.redact_inline(command) == command.replace("hunter2", "***")


def test_what_only_names_or_fetches_a_secret_in_a_command_is_shown():
    command = "TOKEN=$SHOP use_token=true max_tokens=1000 tool --secret-name shop --token {{ t }} http://host:8080/a@b"

    assert USUAL_NAMES.redact_inline(command) == command
