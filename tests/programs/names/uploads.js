// Keeps a Buffer at each line of input.
const kept = [];

function keepUpload() {
    const size = 1100000;
    kept.push(Buffer.alloc(size), () => size);
}

class Upload {
    constructor() { keepUpload(); }
}

const handle = async () => {
    await null;
    kept.push(new Upload());
    console.log();
};

process.stdin.on('data', handle);
console.log();
