"""A reader of pprof that shares nothing with the product's."""

import collections
import dataclasses
import gzip


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


class Message:
    def __init__(self, data):
        self.fields = collections.defaultdict(list)
        at = 0
        while at < len(data):
            key, at = varint(data, at)
            value, at = (8, at) if key & 7 == 1 else varint(data, at)
            if key & 7 in (1, 2):
                value, at = data[at : at + value], at + value
            self.fields[key >> 3].append(value)

    def number(self, field):
        return (self.fields[field] or [0])[-1]

    def numbers(self, field):
        for packed in self.fields[field]:
            at = 0
            while at < len(packed):
                value, at = varint(packed, at)
                yield value

    def messages(self, field):
        return [Message(data) for data in self.fields[field]]


Frame = collections.namedtuple("Frame", "name system_name file line module")


@dataclasses.dataclass
class Sample:
    frames: list  # leaf first
    count: int
    weight: int
    labels: dict

    @property
    def stack(self):
        return [frame.name for frame in self.frames]

    @property
    def is_complete(self):
        return not self.frames[-1].name.startswith("[incomplete: ")

    def has(self, *names):
        """Whether each name is directly called by the one before it."""
        return "\n" + "\n".join(reversed(names)) + "\n" in "\n" + "\n".join(self.stack) + "\n"


class Profile:
    def __init__(self, path):
        self.path = path
        self.message = message = Message(gzip.decompress(path.read_bytes()))
        self.strings = text = [data.decode() for data in message.fields[6]]
        self.types = [(text[kind.number(1)], text[kind.number(2)]) for kind in message.messages(1)]
        self.comments = [text[index] for index in message.numbers(13)]
        self.duration = message.number(10) / 1e9
        self.modules = {mapping.number(1): text[mapping.number(5)] for mapping in message.messages(3)}
        functions = {entry.number(1): [text[entry.number(i)] for i in (2, 3, 4)] for entry in message.messages(5)}
        locations = {
            location.number(1): [
                Frame(*functions[line.number(1)], line.number(2), self.modules[location.number(2)])
                for line in location.messages(4)
            ]
            for location in message.messages(4)
        }
        starts = {mapping.number(1): mapping.number(2) for mapping in message.messages(3)}
        self.locations = [  # each with its offset in its file
            (location.number(3) - starts[location.number(2)], locations[location.number(1)])
            for location in message.messages(4)
        ]
        self.samples = []
        for sample in message.messages(2):
            values = list(sample.numbers(2))
            labels = {text[label.number(1)]: text[label.number(2)] or label.number(3) for label in sample.messages(3)}
            frames = [frame for location in sample.numbers(1) for frame in locations[location]]
            self.samples.append(Sample(frames, values[0], values[-1], labels))

    @property
    def count(self):
        return sum(sample.count for sample in self.samples)

    def weight(self, test=lambda sample: True):
        return sum(sample.weight for sample in self.samples if test(sample))

    def share(self, test, among=lambda sample: True):
        return self.weight(lambda sample: among(sample) and test(sample)) / self.weight(among)

    def share_of(self, *chain):
        return self.share(lambda sample: sample.has(*chain))

    def names(self):
        return {frame.name for sample in self.samples for frame in sample.frames}

    def failures(self):
        """Where stacks most often go wrong."""
        ends = collections.Counter()
        for sample in self.samples:
            stack = sample.stack
            last = next((i + 1 for i, name in enumerate(stack) if name.startswith(("[unknown J", "[incomplete"))), 0)
            if last:
                ends[" < ".join(stack[max(last - 3, 0) : last + 1])] += sample.count
        return "\n".join(f"{count} {end}" for end, count in ends.most_common(12))
