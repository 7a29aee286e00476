"""The limit on BLAS's threads, which the whole process shares."""

from threadpoolctl import threadpool_info, threadpool_limits

from wa_rectify.runtime.parallel import one_blas_thread


def blas_threads():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}


def test_the_last_of_two_overlapping_callers_lifts_the_limit():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before and 2 in before
