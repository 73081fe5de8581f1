import subprocess
import sys

from artunmasked import Screener
from artunmasked.gallery import Gallery


def test_a_running_screener_follows_another_process(bundle, paintings, folder):
    def command(*arguments):
        subprocess.run([sys.executable, "-m", "artunmasked", *arguments], check=True, capture_output=True)

    painting = min(paintings.glob("*/*"))
    Gallery.open(folder, create=True).close()
    with Screener(folder, bundle) as screener:
        assert screener.screen(painting).matches == []
        command("index", folder, painting, "--bundle", bundle.folder)
        [match] = screener.screen(painting).matches
        command("gallery", "remove", folder, match.work)
        assert screener.screen(painting).matches == []
