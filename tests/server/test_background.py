from concurrent.futures import ThreadPoolExecutor, wait

from artunmasked_client import BusyError, Client


def test_background_work_waits_while_live_uploads_do(server, client, painting):
    with (
        Client(server.address, background=True) as patient,
        Client(server.address, background=True, retries=0) as hasty,
        ThreadPoolExecutor(32) as pool,
    ):
        assert hasty.screen(painting).verdict == "copy"
        live = [pool.submit(client.screen, painting) for _ in range(32)]
        wait(live, return_when="FIRST_COMPLETED")
        refused = False
        while not refused and not all(call.done() for call in live):
            try:
                hasty.screen(painting)
            except BusyError:
                refused = True
        assert refused
        assert patient.screen(painting).verdict == "copy"
        assert {call.result().verdict for call in live} == {"copy"}
