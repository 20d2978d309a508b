"""Drives the Tally at the URL given with redis-py, as it comes and in RESP2."""

import asyncio
import math
import sys

import redis
import redis.asyncio


def check_types(client: redis.Redis) -> None:
    assert client.set("bytes", b"\xff\0", ex=100)
    assert client.mget("bytes", "missing") == [b"\xff\0", None]
    assert client.ttl("bytes") in range(1, 101)
    assert client.hset("hash", mapping={"title": "中", "votes": 1}) == 2
    assert client.hincrbyfloat("hash", "votes", 0.5) == 1.5
    assert client.hgetall("hash") == {b"title": "中".encode(), b"votes": b"1.5"}
    assert client.sadd("set", *range(2000)) == 2000
    assert {int(member) for member in client.sscan_iter("set")} == set(range(2000))
    assert client.zadd("zset", {"ann": 0.1, "bo": math.inf}) == 2
    assert client.zrange("zset", 0, -1, withscores=True) == [(b"ann", 0.1), (b"bo", math.inf)]
    assert client.bitfield("bits").set("u8", 0, 255).incrby("u8", 0, 2).execute() == [0, 1]
    assert client.pfadd("sketch", "a", "b", "a") == 1
    assert client.pfcount("sketch") == 2
    assert set(client.scan_iter(_type="string")) == {b"bytes", b"bits", b"sketch"}


def check_transactions(client: redis.Redis) -> None:
    writes = client.pipeline()
    writes.set("stock", 10)
    writes.incr("hash")
    writes.decr("stock")
    is_set, wrong_type, stock = writes.execute(raise_on_error=False)
    assert (is_set, stock) == (True, 9) and isinstance(wrong_type, redis.ResponseError)
    with client.pipeline() as watcher:
        watcher.watch("stock")
        client.decr("stock")
        watcher.multi()
        watcher.set("stock", 0)
        try:
            watcher.execute()
        except redis.WatchError:
            assert client.get("stock") == b"8"
        else:
            raise AssertionError("a watched key changed unnoticed")


def check_server(client: redis.Redis) -> None:
    assert client.client_info()["lib-name"] == "redis-py"
    assert client.info()["db0"]["expires"] == 1
    assert client.config_get("maxmemory") == {"maxmemory": "0"}
    assert client.command()["mset"]["step_count"] == 2
    assert client.flushall()


async def check_jobs(url: str) -> None:
    async with redis.asyncio.from_url(url) as client:
        call = client.execute_command
        orders = (call("COUPON.PAID", "sale", user, user, "68", "new") for user in range(20))
        assert sorted(await asyncio.gather(*orders)) == [1] + [4] * 19
        article = await call("VOTE.POST", "news", "ann", "Hello", "")
        assert await call("VOTE.CAST", "news", article, "bo") == 2
        [first] = await call("VOTE.PAGE", "news")
        assert (first[b"title"], first[b"votes"]) == (b"Hello", 2)
        await call("UV.VISIT", "blog", "/", "ann", "AT", "2015-05-17T12:00:00Z")
        assert await call("UV.COUNT", "blog", "2015-05-17", "2015-05-17") == 1


def main(url: str) -> None:
    for client in (redis.Redis.from_url(url), redis.Redis.from_url(url, protocol=2)):
        check_types(client)
        check_transactions(client)
        check_server(client)
    asyncio.run(check_jobs(url))


if __name__ == "__main__":
    main(sys.argv[1])
