"""What the streams that are read in this process have in common."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from regress.data.stream import ChunkSummary, Stream
from regress.data.threads import fold_in_threads
from regress.errors import DataError

CHUNK_ROWS = 2**17


class LocalStream(Stream):
    @abstractmethod
    def chunks(self) -> Generator[Any]:
        """At least one frame of the needed columns, cut at the same rows each time."""

    def fold_chunks(
        self, read: Callable[[int, Any], ChunkSummary], merge: Callable[..., ChunkSummary]
    ) -> Any:
        self._glanced = None
        with closing(self.chunks()) as chunks:
            return fold_in_threads(lambda chunk: read(*chunk), merge, enumerate(chunks), None)

    def first_answer(self, look: Callable[[int, Any], tuple[bool, Any]]) -> Any:
        if self._glanced and self._glanced[0] == self.needed:
            content, answer = look(*self._glanced[1:])
            if content:
                return answer
        with closing(self.chunks()) as chunks:
            for number, chunk in enumerate(chunks):
                content, answer = look(number, chunk)
                if content:
                    self._glanced = self.needed, number, chunk
                    break
        return answer


@contextmanager
def reading(*errors: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise DataError(
            "the source could not be read in full; a file may be corrupt, or its schema may "
            f"differ from the others'. The reader said: {error}"
        ) from error
