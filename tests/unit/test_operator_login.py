import ssl

import kopf

from enrichd_operator import handlers


def test_the_watches_accept_an_older_clusters_ca_and_still_verify_it(monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13.
    found = kopf.ConnectionInfo(server="https://127.0.0.1:1", token="secret")
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    monkeypatch.setattr(kopf, "login_via_client", lambda **_: found)

    connection = handlers.login()
    context = connection.as_ssl_context()

    assert not context.verify_flags & ssl.VERIFY_X509_STRICT
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert (connection.server, connection.token) == (found.server, found.token)
