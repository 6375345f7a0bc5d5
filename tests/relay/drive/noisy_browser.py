"""A browser for $BROWSER: it writes to stdout, and signs in as the given account."""

import sys
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

if __name__ == "__main__":
    email, url = sys.argv[1:]
    print("Opening in existing browser session.", flush=True)
    build_opener(ProxyHandler({})).open(url, urlencode({"email": email}).encode()).close()
