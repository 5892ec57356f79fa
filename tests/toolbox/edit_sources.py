"""A small source file in each language. Any line that says `work` can be doubled."""

SOURCES = {
    "a.js": """\
export function total(items) {
  let sum = 0;
  for (const item of items) {
    work(1);
  }
  return sum;
}

class Cart {
  add(item) {
    if (item) {
      work(2);
    }
    work(3);
  }
}
""",
    "a.ts": """\
export const total = (items: number[]): number => {
  work(1);
  return items.length;
};

export class Cart<T> {
  add(item: T): void {
    while (item) {
      work(2);
    }
  }
}
""",
    "a.tsx": """\
function Row({ name }: Props) {
  work(1);
  return <li>{name}</li>;
}

function List() {
  work(2);
  return <Row name="a" />;
}
""",
    "a.go": """\
package cart

func Total(items []int) int {
\tfor range items {
\t\twork(1)
\t}
\treturn 0
}

func (c *Cart) Add(item int) {
\twork(2)
\tc.size++
}
""",
    "a.rs": """\
#[inline]
fn total(items: &[u8]) -> usize {
    for _ in items {
        work(1);
    }
    items.len()
}

impl Cart {
    pub fn add(&mut self) {
        work(2);
        self.size += 1;
    }
}
""",
    "A.java": """\
class A {
    int total(int[] items) {
        for (int item : items) {
            work(1);
        }
        return 0;
    }

    @Override
    public void add() {
        work(2);
    }
}
""",
    "a.c": """\
static int total(int size)
{
\twhile (size--) {
\t\twork(1);
\t}
\treturn 0;
}

void add(void)
{
\twork(2);
}
""",
    "a.cpp": """\
template <class T>
int total(T items) {
  for (auto item : items) {
    work(1);
  }
  return 0;
}

void Cart::add() {
  work(2);
}
""",
    "a.rb": """\
class Cart
  def total(items)
    items.each do |item|
      work(1)
    end
  end

  def add
    work(2)
    @size += 1
  end
end
""",
    "a.swift": """\
struct Cart {
    func total(items: [Int]) -> Int {
        for _ in items {
            work(1)
        }
        return 0
    }

    mutating func add() {
        work(2)
    }
}
""",
    "a.sh": """\
total() {
  for item in "$@"; do
    echo $(work 1)
  done
}

add() {
  echo $(work 2)
  size=1
}
""",
    "a.yaml": """\
jobs:
  test:
    first: work(1)
    steps:
      - work(2)
      - run: make
        name: work(3)
  lint:
    last: work(4)
""",
    "Makefile": """\
all: a.o
\techo work 1
\techo work 2

clean:
\techo work 3
""",
}
