struct Till {
    sum: usize,
}

impl Till {
    #[inline(always)]
    fn add(&mut self, price: usize) {
        self.sum += price / 5 + price;
    }
}

#[inline(never)]
fn ring_up(words: &[String]) -> usize {
    let mut till = Till { sum: 0 };
    words.iter().map(|word| word.chars().count()).for_each(|price| till.add(price));
    till.sum
}

fn main() {
    println!("{}", ring_up(&std::env::args().collect::<Vec<_>>()));
}
