{-# LANGUAGE GADTs, MagicHash, UnboxedTuples, UnliftedDatatypes #-}
{-# OPTIONS_GHC -fobject-code -O0 #-}
-- Native code that makes values, disturbs them and prints them. It is not optimised, so its
-- callers learn nothing about it.
module Support where
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Bits
import Data.IORef
import GHC.Conc
import GHC.Exts
import GHC.Exts.Heap (GenClosure (BCOClosure, bitmap), getClosureData)
import GHC.Float
import GHC.IO (IO (..), unIO, unsafePerformIO)
import GHC.Int
import GHC.RTS.Flags
import GHC.Word
import Numeric (showHex)
import System.IO
import System.Mem

data Env = Env {atPause :: IO (), stackDepth :: Int}

-- What happens at each pause, and the stack depths at which the program starts.
data Weather = Weather (IO ()) [Int]

-- The number keeps the optimiser from merging two pauses.
pause :: Env -> Int# -> Int#
pause env _ = perform (atPause env)

perform :: IO () -> Int#
perform action = case runRW# (unIO action) of (# _, _ #) -> 0#

opaque :: a -> a
opaque x = x

-- A stack chunk has 4096 words, and an overflow takes the top 128 along to the next one.
chunkBoundary :: Weather
chunkBoundary = Weather (atDepth 160 (return ())) ([0, 41 .. 3500] ++ [3501 .. 4100])

atDepth :: Int -> IO () -> IO ()
atDepth (I# words) action = IO $ \s -> case descend words of !_ -> (# s, () #)
  where
    descend 0# = perform action
    descend n = descend (n -# 1#) +# 1#

-- A new thread has a new stack, so each run starts from the same state.
onNewThread :: Int -> IO a -> IO (Either SomeException a)
onNewThread depth action = do
  result <- newEmptyMVar
  forkIO (atDepth depth (try action >>= putMVar result))
  takeMVar result

data Escape = Escape deriving Show
instance Exception Escape

byInterrupt :: Env -> (Env -> a) -> a
byInterrupt env body = unsafePerformIO resume
  where
    suspended = body env {atPause = myThreadId >>= (`throwTo` Escape) >> atPause env}
    resume = onNewThread (stackDepth env) (evaluate suspended) >>= either again return
    again problem = maybe (throwIO problem) (\Escape -> resume) (fromException problem)

-- The values that arrived. Native code trusts the pointer tag in a strict field.
data Seen
  = End
  | SeeInt Int# Seen | SeeWord Word# Seen | SeeInt64 Int64# Seen | SeeWord64 Word64# Seen
  | SeeInt32 Int32# Seen | SeeWord32 Word32# Seen | SeeInt16 Int16# Seen | SeeWord16 Word16# Seen
  | SeeInt8 Int8# Seen | SeeWord8 Word8# Seen | SeeDouble Double# Seen | SeeFloat Float# Seen
  | SeeChar Char# Seen | SeeAddr Addr# Seen | SeeString Addr# Seen
  | SeeSoft !Soft Seen
  | forall a. SeeLifted (a -> Word) a Seen
  | forall (a :: UnliftedType). SeeUnlifted (a -> Word) a Seen

bitsOf :: Seen -> [Word]
bitsOf seen = case seen of
  End -> []
  SeeInt x rest -> number 64 (I# x) rest
  SeeWord x rest -> number 64 (W# x) rest
  SeeInt64 x rest -> number 64 (I64# x) rest
  SeeWord64 x rest -> number 64 (W64# x) rest
  SeeInt32 x rest -> number 32 (I32# x) rest
  SeeWord32 x rest -> number 32 (W32# x) rest
  SeeInt16 x rest -> number 16 (I16# x) rest
  SeeWord16 x rest -> number 16 (W16# x) rest
  SeeInt8 x rest -> number 8 (I8# x) rest
  SeeWord8 x rest -> number 8 (W8# x) rest
  SeeDouble x rest -> number 64 (castDoubleToWord64 (D# x)) rest
  SeeFloat x rest -> number 32 (castFloatToWord32 (F# x)) rest
  SeeChar x rest -> number 64 (I# (ord# x)) rest
  SeeAddr x rest -> number 64 (I# (addr2Int# x)) rest
  SeeString x rest -> number 64 (W# (indexWordOffAddr# x 0#)) rest
  SeeSoft x rest -> number 64 (case x of {Soft2 -> 2; Soft9 -> 9; _ -> peekSoft x}) rest
  SeeLifted peek x rest -> number 64 (peek x) rest
  SeeUnlifted peek x rest -> number 64 (peek x) rest
  where
    number :: Integral n => Int -> n -> Seen -> [Word]
    number width n rest = (fromIntegral n .&. shiftR maxBound (64 - width)) : bitsOf rest

hex :: [Word] -> String
hex = concatMap (\word -> ' ' : showHex word "")

-- Ends a program early, with the line to print.
newtype Report = Report String deriving Show
instance Exception Report

-- Prints the program's outcome, and the first one at another depth that differs from it. Nothing
-- is printed until every depth has been tried, so a crash cannot follow the right output.
check :: Weather -> (Env -> Seen) -> IO ()
check (Weather disturb (shallowest : deeper)) program = do
  first <- outcomeAt shallowest
  let search [] = say first
      search (depth : rest) = do
        outcome <- outcomeAt depth
        if outcome == first then search rest else mapM_ say [first, outcome ++ " at depth " ++ show depth]
  search (if take 3 first == "saw" then deeper else [])
  where
    outcomeAt depth = do
      when (depth `mod` 16 == 15) performMinorGC
      either failed (("saw" ++) . hex) <$> onNewThread depth (run depth)
    run depth = do
      seen <- evaluate (program (Env disturb depth))
      disturb
      mapM evaluate (bitsOf seen)
    failed problem = case fromException problem of
      Just (Report line) -> line
      Nothing -> "raised " ++ unwords (words (show problem))

-- Proves what kind of code a module was loaded as.
describe :: String -> (() -> ()) -> IO ()
describe name !witness = do
  closure <- getClosureData witness
  say $ name ++ case closure of
    BCOClosure {} -> " is bytecode"
    _ -> " is native code"

say :: String -> IO ()
say line = putStrLn line >> hFlush stdout

peekBox :: Word -> Word
peekBox w = w

-- Pointer tags tell the first six constructors apart, and the info table the others.
data Soft = Soft1 Word# | Soft2 | Soft3 | Soft4 | Soft5 | Soft6 | Soft7 | Soft8 Word# | Soft9

peekSoft :: Soft -> Word
peekSoft x = case x of {Soft2 -> 2; Soft9 -> 9; Soft1 w -> clearBit (W# w) 0; Soft8 w -> setBit (W# w) 0; _ -> 0}
